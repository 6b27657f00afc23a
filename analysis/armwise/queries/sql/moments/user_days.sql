{# How many events of one tally each user had on each day. #}
SELECT p.uid, p.arm, {{ sql.day_of("p.entered") }} AS entry_day, e.day, e.n
FROM (
    SELECT uid, {{ sql.day_of("time") }} AS day, COUNT(*) AS n
    FROM {{ inputs["timeline_" ~ rows] }}
    WHERE {{ column }} IS NOT NULL AND time < {{ choice.before }}
    GROUP BY 1, 2
) AS e
JOIN {{ chosen }} AS p ON e.uid = p.uid
