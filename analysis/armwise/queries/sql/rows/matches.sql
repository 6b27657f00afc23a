{# Each click beside the impression that showed its item. A click with no request takes that of
   the latest earlier showing: of ours if it names this experiment, else of any. A list that was only
   reported as viewed, with no request of its own, may be a copy of another, and so comes last. #}
WITH unaddressed AS (
    SELECT * FROM {{ sent_clicks }} WHERE request IS NULL
),

latest AS (
    SELECT
        click,
        uid,
        CASE
            WHEN named THEN LAST_VALUE(CASE WHEN ours THEN request END IGNORE NULLS) {{ sql.so_far("uid, item", ", request") }}
            ELSE COALESCE(
                LAST_VALUE(CASE WHEN request NOT LIKE 'viewed:%' THEN request END IGNORE NULLS) {{ sql.so_far("uid, item", ", request") }},
                LAST_VALUE(request IGNORE NULLS) {{ sql.so_far("uid, item", ", request") }}
            )
        END AS request
    FROM (
        SELECT s.uid, s.item, s.time, 0 AS is_effect, s.request, s.ours, NULL AS click, NULL AS named
        FROM {{ shown }} AS s
        SEMI JOIN unaddressed AS c ON s.uid = c.uid AND s.item = c.item
        UNION ALL
        SELECT uid, item, time, 1, NULL, NULL, click, named FROM unaddressed
    ) AS timeline
),

addressed AS (
    SELECT c.*, COALESCE(c.request, l.request) AS found_request
    FROM {{ sent_clicks }} AS c
    LEFT JOIN latest AS l ON c.uid = l.uid AND c.click = l.click
),

showings AS (
    SELECT
        uid, request, item, later,
        MIN(time) AS time,
        BOOL_OR(ours) AS ours,
        BOOL_OR(ours AND in_window) AS in_our_slates,
        {% for name in ["rank"] + of_list %}
        {{ sql.ours_first(name) }} AS {{ name }},
        {% endfor %}
        SIGN(SUM(team)) AS team
    FROM {{ sql.for_each_reach(shown, sql.outlasting(tallies, ["clicks"])) }} AS reached
    GROUP BY uid, request, item, later
)

SELECT
    c.*, s.time AS shown_at, s.ours AS shown_ours, s.in_our_slates, s.team, s.rank
    {% for name in of_list %}, s.{{ name }}{% endfor %}

FROM addressed AS c
LEFT JOIN showings AS s
    ON c.uid = s.uid AND c.found_request = s.request AND c.item = s.item AND c.later = s.later
    AND s.time <= c.time + {{ skew }}
