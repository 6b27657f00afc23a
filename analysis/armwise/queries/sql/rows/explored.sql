{# The window's slates that were drawn at random, each with the items of it that were clicked. #}
SELECT
    u.person AS user_id,
    CASE u.arm {% for name in scope.arms %}WHEN {{ loop.index0 }} THEN {{ name | text }} {% endfor %}END AS arm,
    s.request, s.time, s.items, s.candidates, s.propensities, c.clicked
FROM {{ slates }} AS s
JOIN {{ entrants }} AS u ON s.uid = u.uid
LEFT JOIN (SELECT uid, request, ARRAY_AGG(item) AS clicked FROM {{ clicked }} GROUP BY uid, request) AS c
    ON s.uid = c.uid AND s.request = c.request
WHERE s.ours AND s.in_window AND s.candidates IS NOT NULL
