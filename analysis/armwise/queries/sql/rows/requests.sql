{# The impressions behind the few clicks whose request never showed their item. #}
SELECT
    s.uid, s.request, s.later, MIN(s.time) AS time, BOOL_OR(s.ours) AS ours
    {% for name in of_list %}, {{ sql.ours_first(name) }} AS {{ name }}{% endfor %}

FROM {{ sql.for_each_reach(slates, sql.outlasting(tallies, ["clicks"])) }} AS s
SEMI JOIN (
    SELECT uid, request FROM {{ matches }} WHERE shown_at IS NULL AND time >= entered - {{ skew }}
) AS c ON s.uid = c.uid AND s.request = c.request
WHERE s.recent
GROUP BY s.uid, s.request, s.later
