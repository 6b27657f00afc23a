{# The shared ids, for a check to name. #}
SELECT user_id, aliases AS n FROM {{ shared_ids }}
