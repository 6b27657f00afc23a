{# Where the log ends, leaving aside what is dated after the report. #}
SELECT
    MAX(CASE WHEN time <= {{ until }} THEN time END) AS time,
    MAX(CASE WHEN received <= {{ until }} THEN received END) AS received
FROM (
    {% for log in inputs.values() %}
    {{ "UNION ALL " if not loop.first }}SELECT time, received FROM {{ log }}
    {% endfor %}
) AS times
