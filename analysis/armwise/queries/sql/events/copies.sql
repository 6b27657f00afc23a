{# The copies of each repeated event. The one received first has place 1; several can be `tied` there. #}
SELECT row_id, place, place = 1 AND alike > 1 AS tied
FROM (
    SELECT
        row_id,
        RANK() OVER (PARTITION BY user_id, id ORDER BY received, time) AS place,
        COUNT(*) OVER (PARTITION BY user_id, id, received, time) AS alike
    FROM {{ in_span }}
    WHERE id IS NOT NULL
      AND {{ engine.fingerprint("user_id, id") }} IN (SELECT repeated_key FROM {{ repeated_keys }})
) AS numbered
