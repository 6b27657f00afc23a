{# All items in the log. #}
SELECT COUNT(DISTINCT item) AS items
FROM (
    SELECT item FROM {{ item_counts }}
    UNION ALL
    SELECT item FROM {{ once_click }} WHERE time < {{ scope.end }}
    UNION ALL
    SELECT item FROM {{ once_rating }} WHERE time < {{ scope.end }}
    UNION ALL
    SELECT line.item
    FROM (
        SELECT {{ engine.explode("lines", "line") }} FROM {{ once_conversion }} WHERE time < {{ scope.end }}
    ) AS exploded
) AS mentioned
