{# How many ids clicked, bought or liked each item before the start; with no item, any of them. #}
SELECT item, COUNT(DISTINCT user_id) AS n
FROM (
    SELECT user_id, time, item FROM {{ once_click }}
    UNION ALL
    SELECT user_id, time, item FROM {{ once_rating }} WHERE value >= {{ scope.plan.liked | number }}
    UNION ALL
    SELECT user_id, time, line.item
    FROM (
        SELECT user_id, time, {{ engine.explode("lines", "line") }}
        FROM {{ once_conversion }}
        WHERE goal = 'purchase'
    ) AS bought
) AS choices
CROSS JOIN {{ past_span }} AS span
WHERE time >= opens AND time < ends
GROUP BY ROLLUP (item)
HAVING COUNT(*) > 0
