{# Each showing of an item that its user engaged with. Slates stream through and are not kept.
   `team` is 1 for the treatment's item, -1 for the control's and 0 where they did not compete. #}
{# A one-word Bloom filter of a user's items spares most of the others the join. #}
SELECT
    s.uid, s.slate, s.time, s.request, s.ours, s.in_window, s.near, s.item, s.place + 1 AS rank,
    {% for name in of_list %}s.{{ name }}, {% endfor %}

    {% if "predictions" in tallies %}
    {{ engine.element("s.predictions", "s.place") }} AS prediction,
    {% endif %}
    {% if "lines" in tallies %}
    s.anchor.category AS anchor_category, s.anchor.price AS anchor_price,
    {% endif %}
    {% if "credits" in tallies %}
    {{ sql.team(engine.element("s.teams", "s.place"), scope) }} AS team
    {% else %}
    0 AS team
    {% endif %}
FROM (
    SELECT s.*, u.sieve, {{ engine.explode_with_place("items", "item") }}
    FROM {{ slates }} AS s
    JOIN (SELECT uid, BIT_OR({{ engine.bit("item") }}) AS sieve FROM {{ engaged }} GROUP BY uid) AS u ON s.uid = u.uid
    WHERE recent
) AS s
SEMI JOIN {{ engaged }} AS e ON s.uid = e.uid AND s.item = e.item
WHERE (s.sieve & {{ engine.bit("s.item") }}) <> 0
