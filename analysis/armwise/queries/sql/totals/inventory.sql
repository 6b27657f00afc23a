{# The events by type and hour: whether they are `in_test` and `late`, and as bits, which of the
   type's conditions they have `met`. #}
{% for kind, own in conditions.items() %}
{{ "UNION ALL" if not loop.first }}
SELECT {{ kind | text }} AS type, hour, in_test, late, met, COUNT(*) AS n
FROM (
    SELECT
        time - time % {{ day // 24 }} AS hour,
        time >= {{ scope.start }} AS in_test,
        received > time + {{ settling }} AS late,
        CAST(0 AS BIGINT){% for condition in own %} + CASE WHEN {{ condition }} THEN {{ 2**loop.index0 }} ELSE 0 END{% endfor %} AS met
    FROM (
        SELECT *{% if kind == "impression" %}, {{ scope.our_list() }} AS ours{% endif %}

        FROM {{ inputs["once_" ~ kind] }}
        WHERE time < {{ scope.end }}
    ) AS e
) AS classed
GROUP BY hour, in_test, late, met
{% endfor %}
