{# The copies that do not count. Content is most of the log, so it is read only to break a tie. #}
SELECT row_id FROM {{ copies }} WHERE place > 1
{% if ties %}
UNION ALL
SELECT row_id
FROM (
    SELECT
        e.row_id,
        ROW_NUMBER() OVER (PARTITION BY user_id, id ORDER BY {{ fields_of(member) | join(", ") }}) AS nth
    FROM {{ in_span }} AS e
    SEMI JOIN {{ ties }} AS t ON e.row_id = t.row_id
) AS numbered
WHERE nth > 1
{% endif %}
