{# Clicks, never earlier than their impression. One is `ours` by the experiment that it names, or
   else by its request's. It is `unmatched` if none of the slates that it could be from had its item.
   Its `rank`, `placement` and `model` are those of its impression. #}
{% set more = fields.clicks | reject("in", ("time", "item", "request")) | list %}
SELECT
    uid, time, item, request, team, ours, in_our_slates, unmatched, rank,
    {% for name in more + of_list %}{{ name }}, {% endfor %}

    {% if sql.outlasting(tallies, ["clicks"]) %}time - entered AS age,{% endif %}

    {{ sql.periods("time") }}
FROM (
    SELECT
        c.uid, c.item, c.found_request AS request, c.entered, c.closes, c.known_at_entry, c.team, c.rank,
        {% for name in of_list %}COALESCE(c.{{ name }}, r.{{ name }}) AS {{ name }}, {% endfor %}

        {% for name in more %}c.{{ name }}, {% endfor %}

        GREATEST(c.time, COALESCE(c.shown_at, r.time)) AS time,
        COALESCE(c.named, c.shown_ours, r.ours, {{ scope.key is none }}) AS ours,
        COALESCE(c.in_our_slates, FALSE) AS in_our_slates,
        CASE
            WHEN c.named IS NULL THEN c.shown_at IS NULL AND COALESCE(r.ours, TRUE)
            ELSE c.named AND c.shown_at IS NULL
        END AS unmatched
    FROM {{ matches }} AS c
    LEFT JOIN {{ requests }} AS r
        ON c.uid = r.uid AND c.request = r.request AND c.later = r.later AND r.time <= c.time + {{ skew }}
) AS placed
