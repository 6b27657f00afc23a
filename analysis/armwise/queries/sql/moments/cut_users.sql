{# The ids of the panel's users of whose slates only the first `taken` fit. #}
SELECT m.user_id, m.uid, m.entered, m.closes, p.taken
FROM {{ members }} AS m
JOIN {{ panel }} AS p ON m.uid = p.uid
WHERE p.taken < p.slates
