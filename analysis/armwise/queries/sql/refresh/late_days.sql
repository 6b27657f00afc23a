{# The runs of days at whose first moment some news was still unknown. #}
SELECT DISTINCT {{ sql.day_of("time") }} + 1 AS first_day, {{ sql.day_of("(known - 1)") }} AS last_day
FROM {{ late_news }}
