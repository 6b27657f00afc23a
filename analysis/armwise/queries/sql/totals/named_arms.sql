{# What the log's exposures name, to explain those that enter nobody. The checksum is given only for
   the exposures to this experiment while it ran. #}
SELECT experiment, arm, checksum, COUNT(*) AS n
FROM (
    SELECT
        experiment, arm,
        CASE WHEN {{ scope.ours("experiment") }} AND time >= {{ scope.start }} THEN checksum END AS checksum
    FROM {{ once_exposure }}
    WHERE time < {{ scope.end }}
) AS e
GROUP BY experiment, arm, checksum
