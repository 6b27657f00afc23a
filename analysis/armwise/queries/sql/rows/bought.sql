{# The lines of the purchases in the window. `amount` is in the main currency. #}
SELECT
    uid, time, known_at_entry, line.item, line.price,
    COALESCE(line.price * line.quantity * rate, 0) AS amount,
    line.category
FROM (
    SELECT uid, time, known_at_entry, rate, {{ engine.explode("lines", "line") }}
    FROM {{ conversions }}
    WHERE purchase AND in_window
) AS exploded
