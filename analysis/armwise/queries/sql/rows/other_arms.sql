{# Each entrant's first arm in the other experiments that they met. #}
SELECT uid, experiment, MIN(arm) AS arm
FROM (
    SELECT uid, experiment, arm, age, MIN(age) OVER (PARTITION BY uid, experiment) AS first_age
    FROM {{ exposures }}
    WHERE NOT {{ scope.ours("experiment") }} AND (in_window OR in_history)
) AS met
WHERE age = first_age
GROUP BY uid, experiment
