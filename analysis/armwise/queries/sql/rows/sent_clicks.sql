{# Clicks as they were sent. `named` is null where one names no experiment, else whether it is ours.
   A holdback's lists are those of other tests too, so there only the impression can tell. #}
SELECT
    m.uid, e.row_id AS click, e.time, e.item, e.request, m.entered, m.closes, m.known_at_entry,
    e.time >= m.closes AS later,
    {% for name in fields.clicks if name not in ("time", "item", "request") %}e.{{ name }}, {% endfor %}

    CASE WHEN e.experiment IS NOT NULL AND {{ not scope.holds_back }} THEN {{ scope.ours("e.experiment") }} END AS named
FROM {{ once_click }} AS e
JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time >= m.entered - {{ history }} AND e.time < {{ scope.end if sql.outlasting(tallies, ["clicks"]) else "m.closes" }}
