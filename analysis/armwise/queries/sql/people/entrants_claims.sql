{# The claims that join an entrant's ids. One is `early` if it was made by the time they entered. #}
SELECT p.uid, c.alias, c.person, c.time <= p.entered AS early
FROM {{ entrants }} AS p
JOIN {{ links }} AS l ON p.person = l.person
JOIN {{ first_claims }} AS c ON l.alias = c.alias
