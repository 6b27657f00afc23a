{# What each row of one kind gives to each tally: null where it does not count. #}
{% set periods = {
    "window": "in_window",
    "history": "in_history",
    "before": "age < 0 AND known_at_entry",
    "after": "age >= 0 AND time < " ~ scope.end,
} %}
SELECT
    uid, time, known_at_entry
    {% for name, tally in tallies[member].items() %}
    , CASE WHEN {{ periods[tally.period] }} AND ({{ tally.where }}) THEN {{ tally.value }} END AS {{ name }}
    {% endfor %}
FROM {{ inputs[member] }}
