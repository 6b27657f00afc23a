{# The events that stored rows were made from. #}
SELECT e.*
FROM {{ log }} AS e
ANTI JOIN {{ fingerprints }} AS erased ON e.user_hash = erased.user_hash
WHERE e.seen <= {{ sequence }}
