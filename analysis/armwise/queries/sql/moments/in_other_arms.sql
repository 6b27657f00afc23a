{# Some `columns` of the users' rows, with their arm in each of some other experiments. #}
SELECT
    p.uid, p.arm, p.entered{% for name in columns %}, p.{{ name }}{% endfor %}
    {% for _ in experiments %}, o.other_{{ loop.index0 }}{% endfor %}

FROM {{ chosen }} AS p
LEFT JOIN (
    SELECT uid
        {% for key in experiments %}
        , MIN(CASE WHEN experiment = {{ key | text }} THEN arm END) AS other_{{ loop.index0 }}
        {% endfor %}
    FROM {{ other_arms }}
    GROUP BY uid
) AS o ON p.uid = o.uid
ORDER BY p.uid
