{# The exposures by which a user can enter. #}
SELECT
    user_id,
    CASE arm {% for name in scope.arms %}WHEN {{ name | text }} THEN {{ loop.index0 }} {% endfor %}END AS arm,
    time, received, checksum, attributes
FROM {{ once_exposure }}
WHERE {{ scope.ours("experiment") }}
  AND arm IN ({{ scope.arms | map("text") | join(", ") }})
  AND time >= {{ scope.start }} AND time < {{ scope.end }}
