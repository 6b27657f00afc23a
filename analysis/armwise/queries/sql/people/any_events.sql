{# In place of `entry_exposures` where there is no experiment: a user enters by any event. #}
{% for events in inputs.values() %}
{{ "UNION ALL" if not loop.first }}
SELECT user_id, 0 AS arm, time, received, CAST(NULL AS VARCHAR) AS attributes FROM {{ events }} WHERE time < {{ scope.end }}
{% endfor %}
