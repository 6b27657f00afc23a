{# How often the log gave each item each category before the start. #}
SELECT item, category, COUNT(*) AS n
FROM {{ category_mentions }} AS mentions
CROSS JOIN {{ past_span }} AS span
WHERE time >= opens AND time < ends
GROUP BY item, category
