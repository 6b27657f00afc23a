{# The ranking measures of each slate that has a hit; all others score 0. An item is relevant to
   every slate up to the last time that its user clicked, bought or liked it. #}
WITH liked AS (
    SELECT uid, item, MAX(time) AS time
    FROM (
        SELECT uid, item, time FROM {{ clicks }} WHERE in_window
        UNION ALL
        SELECT uid, item, time FROM {{ bought }}
        UNION ALL
        SELECT uid, item, time FROM {{ ratings }} WHERE in_window AND value >= {{ scope.plan.liked | number }}
    ) AS signs
    GROUP BY uid, item
),

timeline AS (
    {# An item that a slate repeats is one hit. #}
    SELECT s.uid, MIN(s.time) AS time, 0 AS is_item, s.slate, MIN(s.rank) AS rank
    {% for name in of_list %}, MIN(s.{{ name }}) AS {{ name }}{% endfor %}

    FROM {{ shown }} AS s
    JOIN liked AS l ON s.uid = l.uid AND s.item = l.item AND s.time <= l.time
    WHERE s.ours AND s.in_window AND s.rank <= {{ scope.plan.cutoff }}
    GROUP BY s.uid, s.slate, s.item
    UNION ALL
    SELECT uid, time, 1, NULL, NULL{{ ", NULL" * of_list | length }} FROM liked
),

{# Counted along each user's time, backwards, because joining slates to items would be quadratic.
   The three windows need only one sort. #}
{% set by_slate = "PARTITION BY uid ORDER BY time DESC, is_item DESC, slate" %}
hits AS (
    SELECT
        *, 1 AS gain, 1 AS hit,
        ROW_NUMBER() OVER ({{ by_slate }}, rank) - RANK() OVER ({{ by_slate }}) + 1 AS hits,
        COUNT(NULLIF(is_item, 0)) OVER ({{ by_slate }}, rank ROWS UNBOUNDED PRECEDING) AS relevant
    FROM timeline
),

counted AS (
    SELECT
        uid, MIN(time) AS time, MIN(relevant) AS relevant
        {% for name in of_list %}, MIN({{ name }}) AS {{ name }}{% endfor %}

        {% for m in measures %}
        , {{ m.total(scope.plan.cutoff) }} AS {{ m.name }}_total
        {% endfor %}
    FROM hits
    WHERE is_item = 0
    GROUP BY uid, slate
)

SELECT
    uid, time, {% for name in of_list %}{{ name }}, {% endfor %}{{ sql.all_in_window("TRUE") }}
    {% for m in measures %}
    , {{ m.value(scope.plan.cutoff, m.name ~ "_total", m.name ~ "_best") }} AS {{ m.name }}_score
    {% endfor %}
FROM counted AS c
{% for m in measures if m.against == "ideal" %}
LEFT JOIN (
    SELECT relevant AS places, best AS {{ m.name }}_best FROM ({{ ideal_by_count(m, scope.plan.cutoff) }}) AS ideal
) AS {{ m.name }}_ideal ON LEAST(c.relevant, {{ scope.plan.cutoff }}) = {{ m.name }}_ideal.places
{% endfor %}
