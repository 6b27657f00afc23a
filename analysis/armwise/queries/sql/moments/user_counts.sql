{# How many users each arm has. #}
SELECT arm, COUNT(*) AS users FROM {{ chosen }} GROUP BY arm
