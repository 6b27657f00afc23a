{# Impressions, with their `size` and whether they are `ours`: this experiment's. Those just
   outside the window are `near`, and kept for the clicks that they explain. A view, as lists are bulky. #}
SELECT
    m.uid, e.row_id AS slate, e.*,
    ARRAY_LENGTH(e.items) AS size, e.time - m.entered AS age,
    {{ scope.our_list("e") }} AS ours,
    {{ sql.periods("e.time") }},
    e.time >= m.entered - {{ skew }} AS recent,
    e.time < m.closes + {{ skew }} AS near
FROM {{ once_impression }} AS e
JOIN {{ members }} AS m ON e.user_id = m.user_id
WHERE e.time >= m.entered - {{ history }} 
    AND e.time < {{ scope.end if sql.outlasting(tallies | default({}), ["slates", "clicks"]) else "m.closes" }} + {{ skew }}
