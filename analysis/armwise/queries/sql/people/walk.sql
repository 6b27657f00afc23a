{# Each alias points twice as far along its chain, and keeps the smallest id that it has passed.
   Ids that claim each other in a circle have no end to reach: the smallest stands for them. #}
SELECT
    a.alias,
    COALESCE(b.{{ "smallest" if circles else "person" }}, a.person) AS person,
    LEAST(a.smallest, b.smallest) AS smallest
FROM {{ links }} AS a
LEFT JOIN {{ links }} AS b ON a.person = b.alias
