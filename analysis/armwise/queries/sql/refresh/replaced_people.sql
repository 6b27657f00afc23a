{# The people among `former` rows whose rows were made again. #}
SELECT p.uid FROM {{ former }} AS p SEMI JOIN {{ some_ids }} AS s ON p.person = s.user_id
