{# The slates that do not fit, of each arm's last user in the panel. #}
SELECT slate
FROM (
    SELECT
        e.row_id AS slate,
        p.taken,
        ROW_NUMBER() OVER (PARTITION BY p.uid ORDER BY e.time, e.request, e.id) AS nth
    FROM {{ once_impression }} AS e
    JOIN {{ cut_users }} AS p ON e.user_id = p.user_id
    WHERE {{ scope.ours("e.experiment") }} AND e.time >= p.entered AND e.time < p.closes
) AS numbered
WHERE nth > taken
