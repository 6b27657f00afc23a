{# The counts and sums of products from which means, variances and covariances follow. A variable is
   null for a user who does not count. #}
SELECT
    group_key, arm
    {% for expression, name in aggregates.items() %}
    , {{ expression }} AS {{ name }}
    {% endfor %}
FROM (
    SELECT
        {{ groups.key }} AS group_key, {{ groups.arm }} AS arm
        {% for expression, name in variables.items() %}
        , {{ expression }} AS {{ name }}
        {% endfor %}
    FROM {{ chosen }}
) AS per_user
GROUP BY group_key, arm
