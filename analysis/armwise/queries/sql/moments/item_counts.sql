{# How often each fold of each arm's panel was shown each item. The slates outside the panel have
   no arm, and are here so that one pass also finds every item that was ever shown. #}
SELECT arm, fold, item, COUNT(*) AS times
FROM (
    SELECT p.arm, p.fold, {{ engine.explode("e.items", "item") }}
    FROM {{ once_impression }} AS e
    LEFT JOIN (
        SELECT m.user_id, m.entered, m.closes, p.arm, p.fold
        FROM {{ members }} AS m
        JOIN {{ panel }} AS p ON m.uid = p.uid
    ) AS p
        ON CASE
            WHEN {{ scope.ours("e.experiment") }}
            {% if spare_slates %}AND e.row_id NOT IN (SELECT slate FROM {{ spare_slates }}){% endif %}
            THEN e.user_id
        END = p.user_id
        AND e.time >= p.entered AND e.time < p.closes
    WHERE e.time < {{ scope.end }}
) AS exploded
GROUP BY arm, fold, item
