{# Each entrant's first arm in some `others`, by its number: one column for each experiment. The age
   and the arm are packed into one number, whose least is the first exposure's. #}
SELECT
    uid
    {% for key in others %}
    , CAST(MIN(CASE WHEN other = {{ loop.index0 }} THEN packed END) % {{ most_arms }} AS TINYINT) AS other_{{ loop.index0 }}
    {% endfor %}
FROM (
    SELECT e.uid, known.other, (e.age + {{ history }}) * {{ most_arms }} + known.number AS packed
    FROM {{ exposures }} AS e
    JOIN (
        VALUES
        {% for key, arms in others.items() %}
        {% set outer = loop %}
        {% for arm in arms %}
        ({{ key | text }}, {{ arm | text }}, {{ outer.index0 }}, {{ loop.index0 }}){{ "," if not (loop.last and outer.last) }}
        {% endfor %}
        {% endfor %}
    ) AS known(experiment, arm, other, number) ON e.experiment = known.experiment AND e.arm = known.arm
    WHERE e.in_window OR e.in_history
) AS met
GROUP BY uid
