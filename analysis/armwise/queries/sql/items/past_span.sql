{# The days from which items get their traits. They end at the start, so no arm can move them. #}
{% if scope.key is none %}
SELECT 0 AS opens, {{ scope.end }} AS ends
{% else %}
SELECT begins - {{ history }} AS opens, LEAST(begins, {{ scope.end }}) AS ends
FROM (SELECT {% if scope.start %}{{ scope.start }} AS begins{% else %}MIN(entered) AS begins FROM {{ entrants }}{% endif %}) AS start
{% endif %}
