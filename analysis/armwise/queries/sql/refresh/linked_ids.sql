{# Some ids, and those that any claim joins to one of them. #}
SELECT user_id FROM {{ some_ids }}
UNION SELECT c.alias FROM {{ claims }} AS c SEMI JOIN {{ some_ids }} AS s ON c.user_id = s.user_id
UNION SELECT c.user_id FROM {{ claims }} AS c SEMI JOIN {{ some_ids }} AS s ON c.alias = s.user_id
