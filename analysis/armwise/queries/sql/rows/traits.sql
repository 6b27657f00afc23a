{# Each of the experiment's slates, with what kind of items it has. The users are sampled before the
   join, which spares it the others' lists. A `uid` has 60 bits. #}
{% set carried = ["uid", "time", "known_at_entry", "placement", "model"] %}
WITH places AS (
    SELECT
        e.row_id AS slate, m.uid, e.time, m.known_at_entry, e.placement, e.model,
        {{ engine.explode("e.items", "item") }}
    FROM {{ once_impression }} AS e
    JOIN (
        SELECT m.* FROM {{ members }} AS m CROSS JOIN {{ item_sample }} AS s WHERE m.uid <= {{ 2**60 }} / s.one_in
    ) AS m ON e.user_id = m.user_id
    WHERE {{ scope.our_list("e") }} AND e.time >= m.entered AND e.time < m.closes
)

SELECT uid, time, placement, model, {{ traits.TRAITS | join(", ") }},
    {{ traits.OF_CATEGORIES | join(", ") }}, {{ sql.all_in_window() }}
FROM ({{ traits.list_traits("places", item_traits, carried) }}) AS measured
