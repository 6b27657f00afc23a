{# Each id under which an entrant's events were sent, with the end of their window, which a drop
   of their arm cuts short. An id is `known_at_entry` if it was joined by then to the id by which
   they entered. #}
SELECT
    m.user_id, m.uid, m.arm, m.entered,
    LEAST(m.entered + {{ scope.window }}, {{ scope.end }}
        {% for arm, at in scope.drops %}, CASE WHEN m.arm = {{ arm }} THEN {{ at }} END{% endfor %}

    ) AS closes,
    {% if early_links %}
    COALESCE(own.person, m.user_id) = COALESCE(entry.person, m.entry_id) AS known_at_entry
    {% else %}
    m.user_id = m.entry_id AS known_at_entry
    {% endif %}
FROM (
    SELECT person AS user_id, uid, arm, entered, entry_id FROM {{ entrants }}
    UNION ALL
    SELECT l.alias, p.uid, p.arm, p.entered, p.entry_id
    FROM {{ entrants }} AS p
    JOIN {{ links }} AS l ON p.person = l.person
    WHERE l.alias <> l.person
) AS m
{% if early_links %}
LEFT JOIN {{ early_links }} AS own ON m.user_id = own.alias
LEFT JOIN {{ early_links }} AS entry ON m.entry_id = entry.alias
{% endif %}
