{# The terms of some tallies one by one, so that they can be added up over a part of the time. #}
SELECT uid, time, known_at_entry, {{ timed[member] | join(", ") }}
FROM {{ terms }}
WHERE {% for name in timed[member] %}{{ " OR " if not loop.first }}{{ name }} IS NOT NULL{% endfor %}
