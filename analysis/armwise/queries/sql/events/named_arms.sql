{# What the log's exposures name, to explain those that enter nobody. The checksum is given only for
   the exposures to this experiment while it ran. #}
SELECT experiment, arm, checksum, COUNT(*) AS exposures
FROM (
    SELECT
        experiment, arm,
        CASE WHEN {{ scope.ours("experiment") }} AND time >= {{ scope.start }} THEN checksum END AS checksum
    FROM {{ once_exposure }}
    WHERE time < {{ scope.end }}
) AS e
GROUP BY experiment, arm, checksum
ORDER BY {{ scope.ours("experiment") }} DESC, exposures DESC, experiment, arm, checksum
LIMIT 1000
