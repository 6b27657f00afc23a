{# How many users of each arm are in each arm of each of some `others`. #}
{% for _ in others %}
{{ "UNION ALL" if not loop.first }}
SELECT {{ loop.index0 }} AS other, other_{{ loop.index0 }} AS other_arm, arm, COUNT(*) AS users
FROM {{ in_other_arms }}
WHERE other_{{ loop.index0 }} IS NOT NULL
GROUP BY other_{{ loop.index0 }}, arm
{% endfor %}
