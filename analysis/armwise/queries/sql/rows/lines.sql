{# Each line bought, with what had come before it in the window: whether its item was `shown`, was
   a `cross_sell` or an `up_sell`, or was clicked within a day, which makes its `amount` `attributed`. #}
WITH timeline AS (
    SELECT
        uid, item, time, 1 AS is_effect, category, price, amount,
        NULL AS team, NULL AS anchor_category, NULL AS anchor_price, NULL AS clicked_at
    FROM {{ bought }}
    UNION ALL
    SELECT s.uid, s.item, s.time, 0, anchor_category, NULL, NULL, team, anchor_category, anchor_price, NULL
    FROM {{ shown }} AS s
    SEMI JOIN {{ bought }} AS b ON s.uid = b.uid AND s.item = b.item
    WHERE s.ours AND s.in_window
    UNION ALL
    SELECT c.uid, c.item, c.time, 0, NULL, NULL, NULL, NULL, NULL, NULL, c.time
    FROM {{ clicks }} AS c
    SEMI JOIN {{ bought }} AS b ON c.uid = b.uid AND c.item = b.item
    WHERE c.ours AND c.in_window
)

SELECT *, {{ sql.all_in_window("TRUE") }}
FROM (
    SELECT
        uid, time, is_effect, amount,
        COUNT(team) {{ sql.so_far("uid, item") }} > 0 AS shown,
        MIN(anchor_category) {{ sql.so_far("uid, item") }} <> category
            OR MAX(anchor_category) {{ sql.so_far("uid, item") }} <> category AS cross_sell,
        category IS NOT NULL
            AND MIN(anchor_price) {{ sql.so_far("uid, item, category") }} < price AS up_sell,
        time - MAX(clicked_at) {{ sql.so_far("uid, item") }} <= {{ day }} AS attributed
    FROM timeline
) AS judged_lines
WHERE is_effect = 1
