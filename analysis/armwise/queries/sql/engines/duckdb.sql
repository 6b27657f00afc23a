{# All that an engine must spell in its own way. Every other file is portable. #}

{# A 64-bit number that is the same for equal keys. #}
{% macro fingerprint(columns) %}HASH({{ columns }}){% endmacro %}

{# 60 bits of a text's MD5, as a number that is the same on every engine. #}
{% macro stable_hash(text) %}CAST('0x' || SUBSTRING(MD5({{ text }}), 1, 15) AS BIGINT){% endmacro %}

{# An aggregate. It is null with fewer than five values. #}
{% macro fifth_largest(value) %}MAX({{ value }}, 5)[5]{% endmacro %}

{# A fingerprint, as a word with one bit set. #}
{% macro bit(column) %}(CAST(1 AS UBIGINT) << (HASH({{ column }}) & 63)){% endmacro %}

{# In a SELECT list: one row for each element. #}
{% macro explode(list, name) %}UNNEST({{ list }}) AS {{ name }}{% endmacro %}

{# The same, with `place` counting from 0. #}
{% macro explode_with_place(list, name) %}GENERATE_SUBSCRIPTS({{ list }}, 1) - 1 AS place, UNNEST({{ list }}) AS {{ name }}{% endmacro %}

{% macro element(list, place) %}{{ list }}[{{ place }} + 1]{% endmacro %}

{# Exact and interpolated. `levels` is one number or a list of them. #}
{% macro quantile(value, levels) %}QUANTILE_CONT({{ value }}, {{ levels }}){% endmacro %}

{# A query for the values that a column has more than once. Sorting takes half the time of grouping. #}
{% macro repeated(column, rows) %}
SELECT {{ column }}
FROM (SELECT {{ column }}, LAG({{ column }}) OVER (ORDER BY {{ column }}) AS previous FROM {{ rows }})
WHERE {{ column }} = previous
{% endmacro %}
