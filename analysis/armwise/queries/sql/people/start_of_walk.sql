{# Each alias points at the id that claimed it. #}
SELECT alias, person, alias AS smallest FROM {{ links }}
