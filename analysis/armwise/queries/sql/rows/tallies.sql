{# Each person's terms, added up. #}
SELECT
    uid
    {% for name, tally in tallies[member].items() %}
    , {{ sql.add_up(tally, "t." ~ name) }} AS {{ name }}
    {% endfor %}
FROM {{ terms }} AS t
GROUP BY uid
