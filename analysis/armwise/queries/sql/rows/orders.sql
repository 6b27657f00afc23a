{# Conversions, an order once, with what was `refunded` of it. Of an order before entry, only the
   refunds made by then count, as the arm cannot have caused those. An order that came with no
   amount takes that of its first copy which has one. Order 0 is mostly one whose number was not
   filled in, so only its copies of the same time are one order. #}
{% set same_order = "PARTITION BY m.uid, e.goal, e.order_id, CASE WHEN e.order_id = '0' THEN e.time END" %}
{% set as_received = same_order ~ " ORDER BY e.received, e.time, e.value, e.currency, e.lines, e.properties" %}
{% set more = fields.conversions | reject("in", ("time", "goal", "order_id", "value", "currency")) | list %}
WITH sent AS (
    SELECT
        m.uid, m.entered, m.closes, e.time, e.goal, e.order_id,
        {% for name in more %}e.{{ name }}, {% endfor %}

        {% for name, of_copy in (("value", "e.value"), ("currency", "COALESCE(e.currency, '')")) %}
        CASE WHEN e.value IS NULL AND e.order_id IS NOT NULL THEN
            FIRST_VALUE(CASE WHEN e.value IS NOT NULL AND e.time < {{ scope.end }} THEN {{ of_copy }} END IGNORE NULLS)
            OVER ({{ as_received }} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        END AS later_{{ name }},
        {% endfor %}
        e.value, e.currency,
        m.known_at_entry OR (e.order_id IS NOT NULL AND BOOL_OR(m.known_at_entry) OVER ({{ same_order }})) AS known_at_entry,
        e.order_id IS NULL OR ROW_NUMBER() OVER ({{ as_received }}) = 1 AS is_first
    FROM {{ once_conversion }} AS e
    JOIN {{ members }} AS m ON e.user_id = m.user_id
),

refunds AS (
    SELECT
        m.uid,
        e.order_id,
        {{ sql.exact_sum("e.value") }} AS ever,
        {{ sql.exact_sum("CASE WHEN e.time < m.entered AND m.known_at_entry THEN e.value END") }} AS before_entry
    FROM {{ once_refund }} AS e
    JOIN {{ members }} AS m ON e.user_id = m.user_id
    WHERE e.time <= {{ scope.as_of }}
    GROUP BY m.uid, e.order_id
)

SELECT
    s.uid, s.entered, s.closes, s.time, s.goal, s.order_id,
    COALESCE(s.value, s.later_value) AS value,
    COALESCE(NULLIF(s.later_currency, ''), s.currency) AS currency,
    {% for name in more %}s.{{ name }}, {% endfor %}

    COALESCE(
        CASE WHEN s.goal <> 'purchase' THEN 0 WHEN s.time < s.entered THEN r.before_entry ELSE r.ever END,
        0
    ) AS refunded,
    {{ sql.periods("s.time") }}
FROM sent AS s
LEFT JOIN refunds AS r ON s.uid = r.uid AND s.order_id = r.order_id
WHERE s.is_first AND s.time >= s.entered - {{ history }} AND s.time < {{ scope.end }}
