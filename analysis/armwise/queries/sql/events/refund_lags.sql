{# The shop's orders by the day on which they were made and the day on which they became known.
   With a `lag` in days: how much of them was refunded then, counted in whole orders. A refund
   takes back at most what the earlier ones left. #}
WITH orders AS (
    SELECT order_id, MIN(time) AS time, MIN(GREATEST(time, received)) AS known, MIN_BY(value, received) AS value
    FROM {{ once_conversion }}
    WHERE goal = 'purchase' AND order_id IS NOT NULL AND value > 0
      AND time >= {{ scope.start - refund_history }} AND time < {{ scope.as_of }}
    GROUP BY order_id
)

SELECT ordered, lag, known, {{ sql.exact_sum("part") }} AS orders
FROM (
    SELECT {{ sql.day_of("time") }} AS ordered, -1 AS lag, {{ sql.day_of("known") }} AS known, 1 AS part
    FROM orders
    UNION ALL
    SELECT
        {{ sql.day_of("o.time") }},
        GREATEST({{ sql.day_of("r.time") }} - {{ sql.day_of("o.time") }}, 0),
        {{ sql.day_of("GREATEST(r.time, r.received, o.known)") }},
        LEAST(r.value, GREATEST(o.value - COALESCE(SUM(r.value) OVER (
            PARTITION BY r.order_id ORDER BY GREATEST(r.time, r.received), r.time, r.value
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ), 0), 0)) / o.value
    FROM {{ once_refund }} AS r
    JOIN orders AS o ON r.order_id = o.order_id
) AS parts
GROUP BY ordered, lag, known
ORDER BY ordered, lag, known
