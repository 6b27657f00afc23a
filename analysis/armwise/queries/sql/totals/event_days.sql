{# The events of one tally by arm, day, the `age` of their user in days, and that user's `total`. #}
{% set events %}(SELECT uid, time FROM {{ inputs["timeline_" ~ rows] }} WHERE {{ column }} IS NOT NULL AND time < {{ before }}){% endset %}
SELECT arm, day, day - entry_day AS age, total, COUNT(*) AS n
FROM (
    SELECT p.arm, p.entry_day, p.total, {{ sql.day_of("e.time") }} AS day
    FROM {{ events }} AS e
    JOIN (
        SELECT p.uid, p.arm, {{ sql.day_of("p.entered") }} AS entry_day, t.total
        FROM (SELECT uid, COUNT(*) AS total FROM {{ events }} AS e GROUP BY uid) AS t
        JOIN {{ person_rows }} AS p ON t.uid = p.uid
    ) AS p ON e.uid = p.uid
) AS dated
GROUP BY 1, 2, 3, 4
