{# An alias belongs to the user who claimed it first. A shared id links nobody. #}
SELECT alias, user_id AS person, time
FROM (
    SELECT c.*, ROW_NUMBER() OVER (PARTITION BY c.alias ORDER BY c.time, c.user_id) AS nth
    FROM {{ claims }} AS c
    ANTI JOIN {{ shared_ids }} AS u ON c.user_id = u.user_id
    ANTI JOIN {{ shared_ids }} AS a ON c.alias = a.user_id
) AS numbered
WHERE nth = 1
