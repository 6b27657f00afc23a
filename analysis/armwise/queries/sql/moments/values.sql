{# One metric's variables for each user. #}
SELECT
    entered,
    {{ parts.y }} AS numerator,
    {{ parts.get("d", "CAST(1 AS DOUBLE)") }} AS denominator,
    {{ parts.get("y0", "CAST(0 AS DOUBLE)") }} AS covariate
FROM {{ chosen }}
ORDER BY uid
