{# The commonest values of a segment. #}
SELECT {{ column }} AS value
FROM {{ chosen }}
WHERE {{ column }} IS NOT NULL
GROUP BY {{ column }}
ORDER BY COUNT(*) DESC, {{ column }}
LIMIT {{ limit }}
