{# The traits of lists are measured for one user in so many. It doubles as a test grows, unless one
   of them is judged. #}
{% if scope.plan.judged | select("in", traits.TRAITS) | list %}
SELECT 1 AS one_in
{% else %}
SELECT CASE
    {% for power in range(20) %}WHEN COUNT(*) <= {{ most_sampled * 2**power }} THEN {{ 2**power }} {% endfor %}

END AS one_in
FROM {{ entrants }}
{% endif %}
