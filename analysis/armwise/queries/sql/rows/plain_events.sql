{# An entrant's events as they were sent, with their `age`: the time since the user entered. #}
SELECT m.uid, e.*, e.time - m.entered AS age, {{ sql.periods("e.time") }}
FROM {{ once }} AS e
JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time < {{ scope.end }}
