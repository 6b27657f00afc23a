{# The single values behind a quantile. #}
SELECT e.uid, p.group_key, p.arm, CAST(e.{{ column }} AS DOUBLE) AS value
FROM {{ inputs["timeline_" ~ rows] }} AS e
JOIN (SELECT uid, entered, {{ groups.key }} AS group_key, {{ groups.arm }} AS arm FROM {{ chosen }} WHERE {{ counts }}) AS p
    ON e.uid = p.uid
WHERE e.{{ column }} IS NOT NULL AND {{ sql.kept_by(choice) }}
