{# The placements and models of the experiment's lists. #}
SELECT placement, model, COUNT(*) AS n
FROM {{ once_impression }}
WHERE {{ scope.our_list() }} AND time >= {{ scope.start }} AND time < {{ scope.end }}
GROUP BY placement, model
