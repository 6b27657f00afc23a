{# Signs that a user was there, which all arms log alike, with their `age`. #}
SELECT uid, time, time - entered AS age, {{ sql.periods("time") }}
FROM (
    {% for events in (once_exposure, once_visit) %}
    SELECT m.uid, e.time, m.entered, m.closes, m.known_at_entry
    FROM {{ events }} AS e
    JOIN {{ members }} AS m ON e.user_id = m.user_id
    WHERE e.time < {{ scope.end }}
    UNION ALL
    {% endfor %}
    SELECT uid, time, entered, closes, known_at_entry FROM {{ orders }}
) AS signs
