{# The events of the days that a report reads. #}
{% set span = spans.get(member) %}
SELECT * FROM {{ log }} WHERE TRUE
{% if span and span.opens %} AND time >= {{ micros(span.opens) }}{% endif %}
{% if span and span.closes %} AND time < {{ micros(span.closes) }}{% endif %}
