{# How often the log gave each item each category. #}
SELECT item, category, COUNT(*) AS n FROM {{ category_mentions }} GROUP BY item, category
