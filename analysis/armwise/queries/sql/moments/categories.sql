{# The categories of the log's items, with how often those were shown or chosen. #}
SELECT f.category, CAST(SUM(c.n) AS BIGINT) AS n
FROM {{ item_counts }} AS c
LEFT JOIN {{ item_facts }} AS f ON c.item = f.item
GROUP BY f.category
