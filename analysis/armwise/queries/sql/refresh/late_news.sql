{# What a look from `since` on may not have known: it bears on `time`, and became `known` after a
   midnight that followed. A sign-in, a refund or an amount that an order lacked bears on a user's
   whole past. #}
SELECT user_id, time, known
FROM (
    SELECT user_id, 0 AS time, MIN(GREATEST(time, received)) AS known
    FROM {{ once_identify }}
    GROUP BY user_id, alias
    {% for kind in kinds %}
    UNION ALL
    {% if kind == "refund" %}
    SELECT user_id, 0, GREATEST(time, received) FROM {{ once_refund }}
    {% else %}
    SELECT user_id, time, received FROM {{ inputs["once_" ~ kind] }}
    WHERE received > time - time % {{ day }} + {{ day }}
    {% endif %}
    {% if kind == "conversion" %}
    UNION ALL
    SELECT user_id, 0, GREATEST(time, received) FROM {{ once_conversion }}
    WHERE value IS NOT NULL AND order_id IN (SELECT order_id FROM {{ once_conversion }} WHERE value IS NULL)
    {% endif %}
    {% endfor %}
) AS news
WHERE known > {{ since }}
