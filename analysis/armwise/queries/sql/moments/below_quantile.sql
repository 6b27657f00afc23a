{# The share of an arm's values that are within its quantile, as a ratio of per-user counts. Few are
   above a high one, so those are the ones to count. #}
WITH above AS (
    SELECT s.uid, COUNT(*) AS above
    FROM {{ samples }} AS s
    JOIN (SELECT group_key, arm, {{ engine.element("quantiles", middle) }} AS middle FROM {{ quantiles }}) AS q
        ON s.group_key = q.group_key AND s.arm = q.arm
    WHERE s.value > {{ lowest | number }} AND s.value > q.middle
    GROUP BY s.uid
)

SELECT
    group_key, arm, COUNT(*) AS n
    {% for term in terms %}
    , SUM({{ term | join(" * ") }}) AS {{ term | join("_") }}
    {% endfor %}
FROM (
    SELECT
        {{ groups.key }} AS group_key, {{ groups.arm }} AS arm,
        CAST({{ count }} - COALESCE(above, 0) AS DOUBLE) AS numer,
        CAST({{ count }} AS DOUBLE) AS denom
    FROM {{ chosen }} AS p
    LEFT JOIN above AS a USING (uid)
    WHERE {{ count }} > 0 AND {{ counts }}
) AS per_user
GROUP BY group_key, arm
