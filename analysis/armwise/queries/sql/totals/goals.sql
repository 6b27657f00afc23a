{# The conversions to each goal other than a purchase. #}
SELECT goal, COUNT(*) AS n
FROM {{ once_conversion }}
WHERE goal <> 'purchase' AND time >= {{ scope.start }} AND time < {{ scope.end }}
GROUP BY goal
