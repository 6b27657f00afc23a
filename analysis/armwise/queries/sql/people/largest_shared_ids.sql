{# The shared ids that a report names. #}
SELECT user_id, aliases FROM {{ shared_ids }} ORDER BY aliases DESC, user_id LIMIT 5
