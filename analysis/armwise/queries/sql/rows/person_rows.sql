{# Each entrant with their tallies. The order makes later sums come out the same every time. #}
SELECT
    p.uid, CAST(p.arm AS TINYINT) AS arm, p.entered, p.mixed, later.uid IS NOT NULL AS signed_in,
    p.attributes
    {% for own in tallies.values() %}
    {% for name in own %}
    , COALESCE({{ name }}, 0) AS {{ name }}
    {% endfor %}
    {% endfor %}
FROM {{ entrants }} AS p
LEFT JOIN (SELECT DISTINCT uid FROM {{ entrants_claims }} WHERE NOT early) AS later ON p.uid = later.uid
{% for rows in tallies %}
LEFT JOIN {{ inputs["tallies_" ~ rows] }} AS of_{{ rows }} ON p.uid = of_{{ rows }}.uid
{% endfor %}
ORDER BY p.uid
