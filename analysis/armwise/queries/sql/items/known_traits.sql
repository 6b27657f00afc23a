{# How many items have a category, and how many a past. #}
SELECT COUNT(kind) AS categorised, COUNT(users) AS chosen FROM {{ item_traits }}
