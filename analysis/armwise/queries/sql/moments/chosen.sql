{# The users of a choice. If it leaves out events, the tallies in `again` are added up anew. #}
SELECT
    {% if again %}
    {% for name in unchanged %}p.{{ name }}{{ ", " if not loop.last }}{% endfor %}

    {% for rows, own in again.items() %}
    {% for name in own %}
    , COALESCE(of_{{ rows }}.{{ name }}, 0) AS {{ name }}
    {% endfor %}
    {% endfor %}
    {% else %}
    *
    {% endif %}
FROM {{ person_rows }} AS p
{% for rows, own in again.items() %}
LEFT JOIN (
    SELECT e.uid{% for name, tally in own.items() %}, {{ sql.add_up(tally, "e." ~ name) }} AS {{ name }}{% endfor %}

    FROM {{ inputs["timeline_" ~ rows] }} AS e
    {% if choice.ages %}
    JOIN {{ person_rows }} AS p ON e.uid = p.uid
    {% endif %}
    WHERE {{ sql.kept_by(choice) }}
    GROUP BY e.uid
) AS of_{{ rows }} ON p.uid = of_{{ rows }}.uid
{% endfor %}
WHERE {{ choice.users }}
{{ "ORDER BY p.uid" if in_order }}
