{# Each user under their own id, with some `columns` of SQL over their row. #}
SELECT e.person AS user_id, p.*
FROM (
    SELECT uid, arm, entered{% for sql in columns %}, {{ sql }} AS column_{{ loop.index0 }}{% endfor %}

    FROM {{ chosen }}
) AS p
JOIN {{ entrants }} AS e ON p.uid = e.uid
ORDER BY p.entered, p.uid
