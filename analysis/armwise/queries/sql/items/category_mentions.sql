{# Each time that an order's line or an anchor gave an item's category. #}
SELECT *
FROM (
    SELECT time, anchor.item, anchor.category FROM {{ once_impression }}
    UNION ALL
    SELECT time, line.item, line.category
    FROM (SELECT time, {{ engine.explode("lines", "line") }} FROM {{ once_conversion }}) AS bought
) AS mentions
WHERE category IS NOT NULL AND time < {{ scope.end }}
