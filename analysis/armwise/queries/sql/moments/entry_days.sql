{# How many users entered on each day, and how much of the day had passed by then on average. #}
SELECT day, COUNT(*) AS users, SUM(second) / COUNT(*) / 86400 AS time_of_day
FROM (
    SELECT {{ sql.day_of("entered") }} AS day, FLOOR(CAST(entered % {{ day }} AS DOUBLE) / 1000000) AS second
    FROM {{ chosen }}
) AS entries
GROUP BY day
ORDER BY day
