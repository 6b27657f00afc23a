{# What is taken over all arms together, such as the limit on a user's revenue. #}
SELECT
    {% for value, how in pools %}
    {% if how == "sum" %}
    {{ sql.exact_sum(value) }}
    {% elif how == "fifth-largest" %}
    {{ engine.fifth_largest(value) }}
    {% else %}
    {{ engine.quantile(value, how) }}
    {% endif %}
    AS pooled_{{ loop.index0 }}{{ "," if not loop.last }}
    {% endfor %}
FROM {{ chosen }}
