{# Each arm's `most` items of each list: the most shown, and those that gained and lost most. #}
WITH notable AS (
    {% for arm in arms %}
    {% for list, size in {"top": "own", "gained": "own - control", "lost": "control - own"}.items() %}
    {{ "UNION ALL" if arm != arms[0] or not loop.first }}
    SELECT * FROM (
        SELECT arm, '{{ list }}' AS list, item, own, control, {{ size }} AS size
        FROM {{ item_shares }}
        WHERE arm = {{ arm }} AND {{ size }} > 0
        ORDER BY size DESC, item
        LIMIT {{ most }}
    ) AS {{ list }}_{{ arm }}
    {% endfor %}
    {% endfor %}
)

{% if listed_items %}
SELECT n.*, c.title
FROM notable AS n
LEFT JOIN (SELECT item, title FROM {{ listed_items }} WHERE is_current) AS c ON n.item = c.item
{% else %}
SELECT *, CAST(NULL AS VARCHAR) AS title FROM notable AS n
{% endif %}
ORDER BY size DESC, n.item
