{# What each user was `shown`, `clicked` and `bought` in their window, by the items' category.
   `size` is the number of items shown. A `click` is any, where `clicked` has each of our items once. #}
{% set no_amount = "CAST(NULL AS DOUBLE)" %}
SELECT *, {{ sql.all_in_window("TRUE") }}
FROM (
    SELECT s.uid, MIN(s.time) AS time, 'shown' AS what, TRUE AS ours, f.category, COUNT(*) AS size, {{ no_amount }} AS amount
    FROM (SELECT uid, time, {{ engine.explode("items", "item") }} FROM {{ slates }} WHERE ours AND in_window) AS s
    LEFT JOIN {{ item_facts }} AS f ON s.item = f.item
    GROUP BY s.uid, f.category
    UNION ALL
    SELECT e.uid, e.time, e.what, e.ours, f.category, 1, e.amount
    FROM (
        SELECT uid, time, 'clicked' AS what, TRUE AS ours, item, {{ no_amount }} AS amount FROM {{ clicked }}
        UNION ALL
        SELECT uid, time, 'click', ours, item, {{ no_amount }} FROM {{ clicks }} WHERE in_window
        UNION ALL
        SELECT uid, time, 'bought', FALSE, item, amount FROM {{ bought }}
    ) AS e
    LEFT JOIN {{ item_facts }} AS f ON e.item = f.item
) AS mentions
