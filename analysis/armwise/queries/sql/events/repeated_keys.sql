{# Found from two narrow columns, so that only the few repeated events are ever read whole. #}
WITH keyed AS (
    SELECT {{ engine.fingerprint("user_id, id") }} AS repeated_key
    FROM {{ log }}
    WHERE id IS NOT NULL
)

{{ engine.repeated("repeated_key", "keyed") }}
