{# The ids of whom there is news. #}
SELECT DISTINCT user_id FROM {{ late_news }}
