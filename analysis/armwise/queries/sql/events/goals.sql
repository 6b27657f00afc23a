{# The commonest goals other than a purchase. #}
SELECT goal
FROM {{ once_conversion }}
WHERE goal <> 'purchase' AND time >= {{ scope.start }} AND time < {{ scope.end }}
GROUP BY goal
ORDER BY COUNT(*) DESC, goal
LIMIT {{ limit }}
