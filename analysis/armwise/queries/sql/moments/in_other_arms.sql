{# Some `columns` of the users' rows, with their arm in each of some `others`. #}
SELECT
    p.uid, p.arm, p.entered{% for name in columns %}, p.{{ name }}{% endfor %}
    {% for _ in others %}, o.other_{{ loop.index0 }}{% endfor %}

FROM {{ chosen }} AS p
LEFT JOIN {{ other_arms }} AS o ON p.uid = o.uid
ORDER BY p.uid
