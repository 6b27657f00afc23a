{# When each user first claimed each alias. Every sign-in repeats the claim. #}
SELECT alias, user_id, MIN(time) AS time
FROM {{ once_identify }}
WHERE alias <> user_id AND time <= {{ scope.as_of }}
GROUP BY alias, user_id
