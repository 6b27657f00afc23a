{# The currency of each order in a window that has a value or names one. Judged money may have a
   longer window of its own. #}
SELECT uid, time, currency
FROM {{ orders }}
WHERE (in_window OR (time >= entered AND time < entered + {{ scope.own_window_of_money }}))
    AND (currency IS NOT NULL OR (goal = 'purchase' AND value IS NOT NULL))
