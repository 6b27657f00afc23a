{# The conversions made while the experiment ran, and those of them by nobody who entered it. #}
SELECT COUNT(*) AS conversions, COUNT(*) - COUNT(m.uid) AS unmatched
FROM {{ once_conversion }} AS e
LEFT JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time >= {{ scope.start }} AND e.time < {{ scope.end }}
