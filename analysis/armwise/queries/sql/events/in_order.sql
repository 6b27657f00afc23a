{# The events of a type in order, each under the id of its person if `joined`. #}
SELECT
    {% if joined %}COALESCE(l.person, e.user_id){% else %}e.user_id{% endif %} AS user_id,
    e.id, e.time, e.received{% for name in fields_of(member) %}, e.{{ name }}{% endfor %}

FROM {{ once }} AS e
{% if joined %}
LEFT JOIN {{ links }} AS l ON e.user_id = l.alias
{% endif %}
ORDER BY e.time, e.user_id, e.id
