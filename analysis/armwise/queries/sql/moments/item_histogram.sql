{# How many `items` an arm showed `total` times, `part` of them in a fold. Fold -1 is the whole. #}
WITH parts AS (
    SELECT {{ "0" if pooled else "arm" }} AS arm, fold, item, SUM(times) AS part
    FROM {{ item_counts }}
    WHERE arm IS NOT NULL
    GROUP BY 1, 2, 3
),

totals AS (
    SELECT arm, item, SUM(part) AS total FROM parts GROUP BY arm, item
)

SELECT arm, -1 AS fold, CAST(total AS BIGINT) AS total, 0 AS part, COUNT(*) AS items
FROM totals
GROUP BY arm, total
UNION ALL
SELECT p.arm, p.fold, CAST(t.total AS BIGINT), CAST(p.part AS BIGINT), COUNT(*)
FROM parts AS p
JOIN totals AS t ON p.arm = t.arm AND p.item = t.item
GROUP BY p.arm, p.fold, t.total, p.part
