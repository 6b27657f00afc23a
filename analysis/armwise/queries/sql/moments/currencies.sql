{# The users' orders in each currency, and whether a rate converts them. #}
SELECT c.currency, c.orders, {{ sql.rate("c.currency", "m.currency", scope.plan.rates) }} IS NOT NULL AS converted
FROM (
    SELECT o.currency, COUNT(*) AS orders
    FROM {{ valued_orders }} AS o
    SEMI JOIN {{ chosen }} AS p ON o.uid = p.uid
    WHERE o.time < {{ choice.before }}
    GROUP BY o.currency
) AS c
CROSS JOIN {{ main_currency }} AS m
ORDER BY c.orders DESC, c.currency
