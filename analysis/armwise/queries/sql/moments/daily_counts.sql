{# The events by arm, day and the `age` of their user in days. An extreme user weighs only as much
   as the limit on counts. `clustering` is Σn² ÷ Σn of the limited counts. #}
WITH totals AS (
    SELECT uid, CAST(SUM(n) AS DOUBLE) AS total FROM {{ user_days }} GROUP BY uid
),

limited AS (
    SELECT uid, total, LEAST(total, most) AS counted
    FROM totals
    CROSS JOIN (
        SELECT {{ limit.format(engine.quantile("total", level), engine.fifth_largest("total")) }} AS most
        FROM totals
    ) AS limits
)

SELECT d.*, c.clustering
FROM (
    SELECT u.arm, u.day, u.day - u.entry_day AS age, {{ sql.exact_sum("u.n * l.counted / l.total") }} AS events
    FROM {{ user_days }} AS u
    JOIN limited AS l ON u.uid = l.uid
    GROUP BY 1, 2, 3
) AS d
CROSS JOIN (
    SELECT {{ sql.exact_sum("counted * counted") }} / ({{ sql.exact_sum("counted") }}) AS clustering FROM limited
) AS c
