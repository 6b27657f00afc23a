{# How often each item was shown to each `cell` of the panel: its arm times the number of folds, plus
   its fold. Every other mention of an item is in cell -1, so that one pass also finds the catalogue. #}
SELECT cell, item, COUNT(*) AS n
FROM (
    SELECT COALESCE(p.cell, -1) AS cell, {{ engine.explode("e.items", "item") }}
    FROM {{ once_impression }} AS e
    LEFT JOIN (
        SELECT user_id, entered, closes, CAST(arm * {{ folds }} + uid % {{ folds }} AS SMALLINT) AS cell
        FROM {{ members }}
        WHERE uid <= CASE arm {% for arm, last, taken in panel %}WHEN {{ arm }} THEN {{ last }} {% endfor %}END
    ) AS p
        ON CASE
            WHEN {{ scope.our_list("e") }}
            {% if spare_slates %}AND e.row_id NOT IN (SELECT slate FROM {{ spare_slates }}){% endif %}
            THEN e.user_id
        END = p.user_id
        AND e.time >= p.entered AND e.time < p.closes
    WHERE e.time < {{ scope.end }}
    {% for events in (once_click, once_rating) %}
    UNION ALL
    SELECT -1, item FROM {{ events }} WHERE time < {{ scope.end }}
    {% endfor %}
    UNION ALL
    SELECT -1, line.item
    FROM (
        SELECT {{ engine.explode("lines", "line") }} FROM {{ once_conversion }} WHERE time < {{ scope.end }}
    ) AS bought
) AS mentions
GROUP BY 1, 2
