{# Interleaving: each click on an item on which the arms competed, with its `team`, and each
   `purchase` of an item after such a click. An item that is merely listed may be bought anyway. #}
{% set carried = ["rank"] + of_list %}
WITH timeline AS (
    SELECT
        c.uid, c.item, c.time, 0 AS is_effect, SIGN(SUM(c.team)) AS team, TRUE AS known_at_entry
        {% for name in carried %}, MIN(c.{{ name }}) AS {{ name }}{% endfor %}

    FROM {{ clicks }} AS c
    SEMI JOIN {{ bought }} AS b ON c.uid = b.uid AND c.item = b.item
    WHERE c.ours AND c.in_our_slates AND c.in_window
    GROUP BY c.uid, c.item, c.time
    UNION ALL
    SELECT uid, item, time, 1, NULL, known_at_entry{{ ", NULL" * carried | length }} FROM {{ bought }}
)

SELECT uid, time, team, purchase, {{ carried | join(", ") }}, {{ sql.all_in_window() }}
FROM (
    SELECT uid, time, team, FALSE AS purchase, known_at_entry, {{ carried | join(", ") }} FROM {{ clicked }}
    UNION ALL
    SELECT uid, time, team, TRUE, known_at_entry, {{ carried | join(", ") }}
    FROM (
        SELECT
            uid, time, is_effect, known_at_entry
            {% for name in ["team"] + carried %}
            , LAST_VALUE({{ name }} IGNORE NULLS) {{ sql.so_far("uid, item") }} AS {{ name }}
            {% endfor %}
        FROM timeline
    ) AS credited
    WHERE is_effect = 1
) AS earned
WHERE team <> 0
