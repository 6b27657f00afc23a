{# The currency of each order in a window that has a value or names one. #}
SELECT uid, time, currency
FROM {{ orders }}
WHERE in_window AND (currency IS NOT NULL OR (goal = 'purchase' AND value IS NOT NULL))
