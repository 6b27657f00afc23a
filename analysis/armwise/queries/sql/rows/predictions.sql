{# Each `rating` in the window beside the latest earlier `prediction` of it. #}
SELECT uid, time, rating, prediction, {{ sql.all_in_window("TRUE") }}
FROM (
    SELECT
        uid, time, rating,
        LAST_VALUE(prediction IGNORE NULLS) {{ sql.so_far("uid, item", ", prediction") }} AS prediction
    FROM (
        SELECT uid, item, time, 0 AS is_effect, prediction, NULL AS rating
        FROM {{ shown }}
        WHERE ours AND in_window AND prediction IS NOT NULL
        UNION ALL
        SELECT uid, item, time, 1, NULL, value FROM {{ ratings }} WHERE in_window
    ) AS timeline
) AS paired
WHERE rating IS NOT NULL AND prediction IS NOT NULL
