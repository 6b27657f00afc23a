{# Each item of which anything is known. Its category is the catalogue's, or the log's commonest. #}
WITH logged AS (
    SELECT item, category
    FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY n DESC, category) AS nth
        FROM {{ log_categories }}
    ) AS ranked
    WHERE nth = 1
)

{% if listed_items %}
SELECT COALESCE(c.item, l.item) AS item, c.title, COALESCE(c.category, l.category) AS category, c.price
FROM (SELECT * FROM {{ listed_items }} WHERE is_current) AS c
FULL JOIN logged AS l ON c.item = l.item
{% else %}
SELECT item, CAST(NULL AS VARCHAR) AS title, category, CAST(NULL AS DOUBLE) AS price FROM logged
{% endif %}
