{# Orders with their `net` value: less refunds, in the main currency, and null if there is no amount
   or no rate. #}
SELECT *, goal = 'purchase' AS purchase, (value - refunded) * rate AS net
FROM (
    SELECT o.*, {{ sql.rate("o.currency", "m.currency", scope.plan.rates) }} AS rate
    FROM {{ orders }} AS o
    CROSS JOIN {{ main_currency }} AS m
) AS rated
