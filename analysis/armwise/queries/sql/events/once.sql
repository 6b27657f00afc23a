{# Each event once. All later steps read these views. #}
SELECT e.*
FROM {{ log }} AS e
{% if repeats %}
ANTI JOIN {{ repeats }} AS r ON e.row_id = r.row_id
{% endif %}
