{# The people between where each arm's panel ended and where it ends now, by their fingerprints. #}
SELECT {{ engine.fingerprint("person") }} AS user_hash
FROM {{ entrants }}
WHERE FALSE{% for arm, first, last in moves %} OR (arm = {{ arm }} AND uid BETWEEN {{ first }} AND {{ last }}){% endfor %}
