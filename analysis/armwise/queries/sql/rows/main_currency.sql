{# One row: the plan's currency or else the commonest, and how many the orders have. Where the plan
   has rates, orders that name no currency count as being in one of their own, which rates convert to. #}
SELECT
    {{ scope.plan.currency | text if scope.plan.currency else "MIN(CASE WHEN nth = 1 THEN currency END)" }} AS currency,
    COUNT(*) AS currencies
FROM (
    SELECT currency, ROW_NUMBER() OVER (ORDER BY COUNT(*) DESC, currency) AS nth
    FROM {{ valued_orders }}
    WHERE time < {{ scope.end }}{% if not scope.plan.rates %} AND currency IS NOT NULL{% endif %}

    GROUP BY currency
) AS counted
