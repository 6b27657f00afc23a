{# Each of the experiment's slates, with what kind of items it has. #}
SELECT uid, time, placement, model, {{ sql.all_in_window() }}
FROM {{ slates }}
WHERE ours AND in_window
