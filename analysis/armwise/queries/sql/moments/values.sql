{# One metric's variables for each user. #}
SELECT
    entered,
    {{ parts.numer }} AS numerator,
    {{ parts.get("denom", "CAST(1 AS DOUBLE)") }} AS denominator,
    {{ parts.get("numer_covariate", "CAST(0 AS DOUBLE)") }} AS covariate
FROM {{ chosen }}
ORDER BY uid
