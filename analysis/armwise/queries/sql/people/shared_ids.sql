{# An id that claims over 100 aliases is no person, but a stand-in such as `guest`. #}
SELECT user_id, COUNT(*) AS aliases FROM {{ claims }} GROUP BY user_id HAVING COUNT(*) > 100
