{# Orders with their `net` value: less refunds, in the main currency, and null if there is no amount
   or no rate. Refunds take back at most the order, as one may have been sent twice. #}
SELECT *, goal = 'purchase' AS purchase, (value - LEAST(refunded, value)) * rate AS net, time - entered AS age
FROM (
    SELECT o.*, {{ sql.rate("o.currency", "m.currency", scope.plan.rates) }} AS rate
    FROM {{ orders }} AS o
    CROSS JOIN {{ main_currency }} AS m
) AS rated
