{# One row per person who entered. The earliest exposure sets the arm, and a tie goes to the arm that
   is defined first. `uid` comes from the id of that exposure, so a later sign-in leaves it as it is. #}
WITH seen AS (
    SELECT s.*
    FROM (
        SELECT e.*, COALESCE(l.person, e.user_id) AS person
        FROM {{ entry_exposures }} AS e
        LEFT JOIN {{ links }} AS l ON e.user_id = l.alias
    ) AS s
    {% if scope.forced %}
    ANTI JOIN (
        SELECT COALESCE(l.person, spans.user_id) AS person, since, ends
        FROM (
            VALUES
            {% for span in scope.forced %}
            ({{ span.user | text }}, {{ span.since }}, {{ span.ends }}){{ "," if not loop.last }}
            {% endfor %}
        ) AS spans(user_id, since, ends)
        LEFT JOIN {{ links }} AS l ON spans.user_id = l.alias
    ) AS f ON s.person = f.person AND s.time >= f.since AND s.time < f.ends
        {# The service logs no exposure of a forced user, so its checksum shows that they were not. #}
        {% if scope.forced_undated %}AND s.checksum IS NULL{% endif %}
    {% endif %}
),

firsts AS (
    SELECT person, MIN(time) AS entered, MIN(arm) <> MAX(arm) AS mixed
    {% for arm, _ in scope.drops %}, MIN(CASE WHEN arm <> {{ arm }} THEN time END) AS left_{{ arm }}{% endfor %}

    FROM seen
    GROUP BY person
)

SELECT {{ engine.stable_hash("entry_id") }} AS uid, p.*
FROM (
    SELECT
        f.person, MIN(s.user_id) AS entry_id, MIN(s.arm) AS arm, f.entered,
        MIN(s.received) AS entry_received, MIN(s.attributes) AS attributes,
        {% if scope.drops %}
        {# Whoever entered a dropped arm has to move to another after the drop. #}
        CASE MIN(s.arm)
            {% for arm, at in scope.drops %}WHEN {{ arm }} THEN COALESCE(MIN(f.left_{{ arm }}) < {{ at }}, FALSE) {% endfor %}ELSE f.mixed
        END AS mixed
        {% else %}
        f.mixed
        {% endif %}
    FROM seen AS s
    JOIN firsts AS f ON s.person = f.person AND s.time = f.entered
    GROUP BY f.person, f.entered, f.mixed
) AS p
