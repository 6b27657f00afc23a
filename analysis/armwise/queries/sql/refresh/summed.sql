{# Several totals as one. Each is added with its sign. #}
SELECT * EXCLUDE (n), CAST(SUM(n) AS BIGINT) AS n
FROM (
    {% for sign, total in parts %}
    {{ "UNION ALL" if not loop.first }}
    SELECT * REPLACE ({{ sign }} * n AS n) FROM {{ total }}
    {% endfor %}
) AS parts
GROUP BY ALL
HAVING SUM(parts.n) <> 0
