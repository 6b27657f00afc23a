{# The people among `former` rows whose ids have some fingerprints. #}
SELECT p.uid FROM {{ former }} AS p SEMI JOIN {{ fingerprints }} AS f ON {{ engine.fingerprint("p.person") }} = f.user_hash
