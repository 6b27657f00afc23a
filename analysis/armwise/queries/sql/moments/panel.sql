{# The same number of slates from each arm: those of its first users, in an order that has nothing
   to do with them. `taken` is how many of a user's slates fit. Users fall into folds of equal size. #}
WITH queued AS (
    SELECT
        uid, arm, slates,
        SUM(slates) OVER (PARTITION BY arm ORDER BY uid ROWS UNBOUNDED PRECEDING) - slates AS ahead
    FROM (
        SELECT uid, arm, CAST({{ slates }} AS BIGINT) AS slates
        FROM {{ chosen }}
        WHERE {{ slates }} > 0 AND arm IN ({{ arms | join(", ") }})
    ) AS candidates
)

SELECT
    uid, arm, slates,
    LEAST(slates, {{ size }} - ahead) AS taken,
    CAST(FLOOR(ahead * {{ folds }} / {{ size }}) AS INTEGER) AS fold
FROM queued
WHERE ahead < {{ size }}
