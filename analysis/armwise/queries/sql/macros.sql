{# The columns by which a tally picks its period. History has only the ids known at entry: which
   others are joined later can depend on the arm. #}
{% macro periods(time) %}
known_at_entry,
{{ time }} >= entered AND {{ time }} < closes AS in_window,
known_at_entry AND {{ time }} >= entered - {{ history }} AND {{ time }} < entered AS in_history
{% endmacro %}

{# The same for rows that are all in the window. #}
{% macro all_in_window(known_at_entry="known_at_entry") %}
{{ known_at_entry }} AS known_at_entry, TRUE AS in_window, FALSE AS in_history
{% endmacro %}

{# The number of a moment's day in UTC. #}
{% macro day_of(time) %}CAST(({{ time }} - {{ time }} % {{ day }}) / {{ day }} AS INTEGER){% endmacro %}

{# What one unit of a currency is worth in the main one. Null if the plan has no rate for it. #}
{% macro rate(currency, main, rates) %}
CASE
    WHEN {{ currency }} IS NULL OR {{ currency }} = {{ main }} THEN 1
    {% for name, rate in rates.items() %}
    WHEN {{ currency }} = {{ name | text }} THEN {{ rate | number }} / CASE {{ main }}
        {% for name, rate in rates.items() %}WHEN {{ name | text }} THEN {{ rate | number }} {% endfor %}ELSE 1
    END
    {% endfor %}
END
{% endmacro %}

{# 1 for the treatment's place in an interleaved list, -1 for the control's, else 0. #}
{% macro team(name, scope) %}
CASE {{ name }} WHEN {{ scope.control | text }} THEN -1 WHEN {{ scope.treatment | text }} THEN 1 ELSE 0 END
{% endmacro %}

{# A field of the impressions of one request, which may be those of several lists. #}
{% macro ours_first(name) %}COALESCE(MIN(CASE WHEN ours THEN {{ name }} END), MIN({{ name }})){% endmacro %}

{# A tally, from a column of its terms. #}
{% macro add_up(tally, terms) %}
{{ "LEAST(COALESCE(" if tally.cap }}
{% if tally.how == "count" %}
CAST(COUNT({{ terms }}) AS INTEGER)
{% elif tally.how == "distinct" %}
CAST(COUNT(DISTINCT {{ terms }}) AS INTEGER)
{% elif tally.how == "any" %}
CAST(MAX({{ terms }}) AS TINYINT)
{% else %}
{{ exact_sum(terms) }}
{% endif %}
{% if tally.cap %}, 0), {{ tally.cap | number }}){% endif %}
{% endmacro %}

{# Not blank if a tally of some kinds of rows has a window of its own, which may outlast the plan's. #}
{% macro outlasting(tallies, kinds) -%}
{% for rows in kinds %}{% for tally in tallies.get(rows, {}).values() if tally.period == "after" %}yes{% endfor %}{% endfor %}
{%- endmacro %}

{# Rows of slates, once for the clicks in the plan's window and, if any are wanted, once for those
   that are `later`. So a longer window never changes what a click in the plan's is matched to. #}
{% macro for_each_reach(rows, later_clicks) %}
{% if later_clicks %}
(SELECT *, FALSE AS later FROM {{ rows }} WHERE near UNION ALL SELECT *, TRUE FROM {{ rows }})
{% else %}
(SELECT *, FALSE AS later FROM {{ rows }} WHERE near)
{% endif %}
{% endmacro %}

{# Whether a row `e` of a timeline, of the user `p`, is among the events that a choice keeps. #}
{% macro kept_by(choice) %}
e.time < {{ choice.before }}
{% for first, end in choice.without_events_of %} AND NOT (e.time >= {{ first }} AND e.time < {{ end }}){% endfor %}
{% if choice.ages %} AND e.time - p.entered >= {{ choice.ages[0] }} AND e.time - p.entered < {{ choice.ages[1] }}{% endif %}
{% if choice.without_later_ids %} AND e.known_at_entry{% endif %}
{% endmacro %}

{# A sum that does not depend on the order of the rows, as a plain one of doubles does. Each value is
   split into multiples of 2^-16 and of 2^-50, which add up with no rounding to totals of 10^11. #}
{% macro exact_sum(value) %}
{% set scaled = "CAST(" ~ value ~ " AS DOUBLE) * 65536" %}
(SUM(FLOOR({{ scaled }})) + SUM(FLOOR(({{ scaled }} - FLOOR({{ scaled }})) * {{ 2**34 }})) / {{ 2**34 }}) / 65536
{% endmacro %}

{# Over the rows so far, with a showing or click before whatever it may have caused. #}
{% macro so_far(partition, ties="") %}
OVER (PARTITION BY {{ partition }} ORDER BY time, is_effect{{ ties }} ROWS UNBOUNDED PRECEDING)
{% endmacro %}
