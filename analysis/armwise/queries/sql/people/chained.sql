{# How many aliases point at an id that is itself an alias. #}
SELECT COUNT(*) AS chained FROM {{ links }} AS a JOIN {{ links }} AS b ON a.person = b.alias
