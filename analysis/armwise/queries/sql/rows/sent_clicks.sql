{# Clicks as they were sent. `named` is null where one names no experiment, else whether it is ours. #}
SELECT
    m.uid, e.row_id AS click, e.time, e.item, e.request, m.entered, m.closes, m.known_at_entry,
    {% for name in fields.clicks if name not in ("time", "item", "request") %}e.{{ name }}, {% endfor %}

    CASE WHEN e.experiment IS NOT NULL THEN {{ scope.ours("e.experiment") }} END AS named
FROM {{ once_click }} AS e
JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time >= m.entered - {{ history }} AND e.time < m.closes
