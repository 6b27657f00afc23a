{# The conversions made while the experiment ran, by whether their user entered it. #}
SELECT m.uid IS NOT NULL AS matched, COUNT(*) AS n
FROM {{ once_conversion }} AS e
LEFT JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time >= {{ scope.start }} AND e.time < {{ scope.end }}
GROUP BY 1
