-- Snowplow's enriched events, or a warehouse's table of them. Every cell arrives as text.
CREATE TEMP MACRO parameter(given, name) AS given ->> name;
-- A warehouse has a column for each kind of entity. Enriched events keep them all in `contexts`.
CREATE TEMP MACRO entities(own_column, contexts, name) AS coalesce(
    TRY(json_extract(own_column, '$[*]')),
    [
        e -> 'data' FOR e IN TRY(json_extract(contexts, '$.data[*]'))
        IF (e ->> 'schema') LIKE 'iglu:com.snowplowanalytics.snowplow.ecommerce/' || name || '/%'
    ]
);

WITH parsed AS (
    SELECT
        *,
        coalesce(TRY(shop_action::JSON), TRY(unstruct_event -> '$.data.data')) AS given,
        coalesce(
            entities(shop_transaction, contexts, 'transaction')[1],
            entities(shop_refund, contexts, 'refund')[1]
        ) AS sale,
        [
            {
                item: p ->> 'id',
                price: TRY_CAST(p ->> 'price' AS DOUBLE),
                quantity: TRY_CAST(p ->> 'quantity' AS DOUBLE),
                category: p ->> 'category'
            }
            FOR p IN entities(shop_product, contexts, 'product')
        ] AS products
    FROM rows
)

SELECT
    CASE
        -- These become the lines of their transaction.
        WHEN event = 'transaction_item' THEN 'transaction'
        WHEN event = 'struct' THEN concat_ws('/', se_category, se_action)
        WHEN event_name = 'snowplow_ecommerce_action' THEN given ->> 'type'
        ELSE coalesce(event_name, event)
    END AS type,
    user_id AS "user",
    domain_userid AS alias,
    event_id AS id,
    coalesce(derived_tstamp, collector_tstamp) AS time,
    coalesce(tr_orderid, ti_orderid, sale ->> 'transaction_id') AS "order",
    coalesce(tr_total, sale ->> 'revenue', sale ->> 'refund_amount', se_value) AS value,
    coalesce(tr_currency, ti_currency, sale ->> 'currency') AS currency,
    CASE WHEN sale IS NOT NULL AND len(products) > 0 THEN to_json(products)::VARCHAR END AS lines,
    coalesce(ti_sku, CASE WHEN len(products) = 1 THEN products[1].item END, parameter(given, 'item')) AS item,
    [p.item FOR p IN products] AS items,
    ti_price AS price,
    ti_quantity AS quantity,
    ti_category AS category,
    parameter(given, 'request') AS request,
    parameter(given, 'placement') AS placement,
    coalesce(parameter(given, 'experiment'), parameter(given, 'experimentId')) AS experiment,
    coalesce(parameter(given, 'arm'), parameter(given, 'variationId')) AS arm
    /* parameters */
FROM parsed
