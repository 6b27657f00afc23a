{# Each event once. All later steps read these views. #}
SELECT e.*
FROM {{ in_span }} AS e
{% if repeats %}
ANTI JOIN {{ repeats }} AS r ON e.row_id = r.row_id
{% endif %}
