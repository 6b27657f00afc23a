{# Who entered each arm. #}
SELECT
    arm,
    COUNT(*) AS users,
    MIN(entered) AS first_entry,
    MIN(entry_received) AS first_received,
    COUNT(CASE WHEN mixed THEN 1 END) AS mixed,
    COUNT(CASE WHEN entered + {{ scope.window }} > {{ scope.end }} AND {{ not scope.holds_back }}
        {% for arm, at in scope.drops if at <= scope.end %} AND arm <> {{ arm }}{% endfor %}

    THEN 1 END) AS open_windows,
    COUNT(CASE WHEN FALSE
        {% for first, end in pauses %} OR (entered < {{ end }} AND entered + {{ scope.window }} > {{ first }}){% endfor %}
    THEN 1 END) AS paused
FROM {{ entrants }}
GROUP BY arm
