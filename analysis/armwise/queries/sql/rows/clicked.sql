{# The items of the window's slates that were clicked, each once. #}
SELECT
    uid, request, item, team, MIN(time) AS time,
    {% for name in ["rank"] + of_list %}MIN({{ name }}) AS {{ name }}, {% endfor %}

    {{ sql.all_in_window("BOOL_OR(known_at_entry)") }}
FROM {{ clicks }}
WHERE ours AND in_our_slates AND in_window
GROUP BY uid, request, item, team
