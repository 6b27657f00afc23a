{# What diversity, novelty and the like read of each item. The catalogue's category comes before the
   log's. A judged diversity keeps the one that an item had at the start, or else its first, so
   that no import changes what the earlier looks measured. #}
WITH offered AS (
    SELECT item, category, 2 AS preferred, -n AS place FROM {{ past_categories }}
    {% if listed_items %}
    UNION ALL
    {% if "diversity" in scope.plan.judged %}
    SELECT item, category, CASE WHEN since <= {{ scope.start }} THEN 0 ELSE 1 END, ABS(since - {{ scope.start }})
    FROM {{ listed_items }}
    WHERE category IS NOT NULL
    {% else %}
    SELECT item, category, 0, 0 FROM {{ listed_items }} WHERE category IS NOT NULL AND is_current
    {% endif %}
    {% endif %}
),

categories AS (
    SELECT item, category
    FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY preferred, place, category) AS nth
        FROM offered
    ) AS ranked
    WHERE nth = 1
)

{{ traits.item_traits(past_choices, "categories") }}
