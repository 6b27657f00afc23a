{# All events of some ids. #}
SELECT e.* FROM {{ once }} AS e SEMI JOIN {{ some_ids }} AS s ON e.user_id = s.user_id
