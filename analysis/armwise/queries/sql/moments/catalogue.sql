{# All items in the log. #}
SELECT COUNT(DISTINCT item) AS items FROM {{ item_counts }}
