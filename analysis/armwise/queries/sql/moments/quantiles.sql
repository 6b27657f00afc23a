{# Each arm's quantile, and those around it. #}
SELECT group_key, arm, {{ engine.quantile("value", levels) }} AS quantiles
FROM {{ samples }}
GROUP BY group_key, arm
