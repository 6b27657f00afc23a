{# How many `items` an arm showed `total` times, `part` of them in a fold. Fold -1 is the whole. #}
WITH parts AS (
    {% if pooled %}
    SELECT 0 AS arm, cell % {{ folds }} AS fold, item, SUM(n) AS part
    FROM {{ item_counts }}
    WHERE cell >= 0
    GROUP BY 1, 2, 3
    {% else %}
    SELECT CAST((cell - cell % {{ folds }}) / {{ folds }} AS INTEGER) AS arm, cell % {{ folds }} AS fold, item, n AS part
    FROM {{ item_counts }}
    WHERE cell >= 0
    {% endif %}
),

totals AS (
    SELECT arm, item, CAST(SUM(part) AS BIGINT) AS total FROM parts GROUP BY arm, item
)

SELECT arm, -1 AS fold, total, 0 AS part, COUNT(*) AS items
FROM totals
GROUP BY arm, total
UNION ALL
SELECT p.arm, p.fold, t.total, CAST(p.part AS BIGINT), COUNT(*)
FROM parts AS p
JOIN totals AS t ON p.arm = t.arm AND p.item = t.item
GROUP BY p.arm, p.fold, t.total, p.part
