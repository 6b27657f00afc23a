{# Two numbers that change with any row of a table. #}
SELECT COUNT(*) AS n, BIT_XOR({{ engine.fingerprint(columns | join(", ")) }}) AS mark FROM {{ facts }}
