{# The `former` rows, with `fresh` ones in place of those of the people who were replaced. #}
SELECT {% for name in columns %}f.{{ name }}{{ ", " if not loop.last }}{% endfor %}

FROM {{ former }} AS f
ANTI JOIN {{ replaced_people }} AS r ON f.uid = r.uid
{% if fresh %}
UNION ALL
SELECT {{ columns | join(", ") }} FROM {{ fresh }}
{% endif %}
{{ "ORDER BY uid" if sorted }}
