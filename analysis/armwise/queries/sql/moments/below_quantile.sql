{# The share of an arm's values that are within its quantile, as a ratio of per-user counts. #}
SELECT q.quantiles, s.*
FROM (
    SELECT
        group_key, arm, COUNT(*) AS n
        {% for term in terms %}
        , SUM({{ term | join(" * ") }}) AS {{ term | join("_") }}
        {% endfor %}
    FROM (
        SELECT
            s.group_key, s.arm,
            CAST(COUNT(CASE WHEN s.value <= q.middle THEN 1 END) AS DOUBLE) AS y,
            CAST(COUNT(*) AS DOUBLE) AS d
        FROM {{ samples }} AS s
        JOIN (SELECT group_key, arm, {{ engine.element("quantiles", middle) }} AS middle FROM {{ quantiles }}) AS q
            ON s.group_key = q.group_key AND s.arm = q.arm
        GROUP BY s.group_key, s.arm, s.uid
    ) AS per_user
    GROUP BY group_key, arm
) AS s
JOIN {{ quantiles }} AS q ON s.group_key = q.group_key AND s.arm = q.arm
