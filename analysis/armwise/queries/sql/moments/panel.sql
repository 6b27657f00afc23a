{# The same number of slates from each arm: those of its users in the order of `uid`, which has nothing
   to do with them. This gives each arm's last such user, and how many of their slates are `taken`. #}
SELECT arm, uid, {{ size }} - ahead AS taken
FROM (
    SELECT
        uid, arm, slates,
        CAST(SUM(slates) OVER (PARTITION BY arm ORDER BY uid ROWS UNBOUNDED PRECEDING) - slates AS BIGINT) AS ahead
    FROM (
        SELECT uid, arm, CAST({{ slates }} AS BIGINT) AS slates
        FROM {{ chosen }}
        WHERE {{ slates }} > 0 AND arm IN ({{ arms | join(", ") }})
    ) AS candidates
) AS queued
WHERE ahead < {{ size }} AND ahead + slates >= {{ size }}
ORDER BY arm
