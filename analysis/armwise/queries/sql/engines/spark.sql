{# The macros of duckdb.sql, for Spark. These functions pass through translation as they are. #}

{% macro fingerprint(columns) %}XXHASH64({{ columns }}){% endmacro %}

{% macro stable_hash(text) %}CAST(CONV(SUBSTRING(MD5({{ text }}), 1, 15), 16, 10) AS BIGINT){% endmacro %}

{% macro fifth_largest(value) %}GET(REVERSE(SORT_ARRAY(COLLECT_LIST({{ value }}))), 4){% endmacro %}

{% macro bit(column) %}(CAST(1 AS BIGINT) << CAST(XXHASH64({{ column }}) & 63 AS INTEGER)){% endmacro %}

{% macro explode(list, name) %}EXPLODE({{ list }}) AS {{ name }}{% endmacro %}

{% macro explode_with_place(list, name) %}POSEXPLODE({{ list }}) AS (place, {{ name }}){% endmacro %}

{% macro element(list, place) %}GET({{ list }}, {{ place }}){% endmacro %}

{% macro quantile(value, levels) %}PERCENTILE({{ value }}, {{ levels }}){% endmacro %}

{% macro repeated(column, rows) %}SELECT {{ column }} FROM {{ rows }} GROUP BY {{ column }} HAVING COUNT(*) > 1{% endmacro %}
