{# The claims that the arm cannot have caused. #}
SELECT alias, person FROM {{ entrants_claims }} WHERE early
