{# How many events of a type there are, how many came late, the latest, and how many meet each condition. #}
SELECT
    COUNT(CASE WHEN time >= {{ scope.start }} THEN 1 END) AS events,
    COUNT(CASE WHEN time >= {{ scope.start }} AND received > time + {{ settling }} THEN 1 END) AS late,
    COALESCE(MAX(time), 0) AS last_time,
    COALESCE(MAX(received), 0) AS last_received
    {% for condition in conditions %}
    , COUNT(CASE WHEN {{ condition }} THEN 1 END) AS meeting_{{ loop.index0 }}
    {% endfor %}
FROM (
    SELECT *{% if member == "impression" %}, {{ scope.ours("experiment") }} AS ours{% endif %}

    FROM {{ once }}
    WHERE time < {{ scope.end }}
) AS e
