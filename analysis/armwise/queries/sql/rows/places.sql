{# Interleaving: each place on which the arms competed, with its `team`. A higher one weighs more. #}
SELECT uid, time, {{ sql.team("name", scope) }} AS team, CAST(1 AS DOUBLE) / (place + 1) AS weight, {{ sql.all_in_window() }}
FROM (
    SELECT uid, time, known_at_entry, {{ engine.explode_with_place("teams", "name") }}
    FROM {{ slates }}
    WHERE ours AND in_window
) AS exploded
WHERE name IN ({{ scope.arms | map("text") | join(", ") }})
