{# The slates that do not fit, of each arm's last user in the panel. #}
SELECT slate
FROM (
    SELECT
        e.row_id AS slate,
        m.taken,
        ROW_NUMBER() OVER (PARTITION BY m.uid ORDER BY e.time, e.request, e.id) AS nth
    FROM {{ once_impression }} AS e
    JOIN (
        SELECT *, CASE uid {% for arm, last, taken in panel %}WHEN {{ last }} THEN {{ taken }} {% endfor %}END AS taken
        FROM {{ members }}
        WHERE uid IN ({{ panel | map(attribute=1) | join(", ") }})
    ) AS m ON e.user_id = m.user_id
    WHERE {{ scope.our_list("e") }} AND e.time >= m.entered AND e.time < m.closes
) AS numbered
WHERE nth > taken
