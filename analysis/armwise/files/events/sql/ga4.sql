-- GA4's export to BigQuery. Every cell arrives as text, and a nested one as JSON.
CREATE TEMP MACRO parameter(given, name) AS [
    coalesce(p.value.string_value, p.value.int_value, p.value.double_value, p.value.float_value)
    FOR p IN given IF p.key = name
][1];

WITH parsed AS (
    SELECT
        *,
        TRY(json_transform(event_params, '[{"key": "VARCHAR", "value": {"string_value": "VARCHAR",
            "int_value": "VARCHAR", "double_value": "VARCHAR", "float_value": "VARCHAR"}}]')) AS given,
        TRY(json_transform(ecommerce, '{"transaction_id": "VARCHAR", "purchase_revenue": "VARCHAR",
            "refund_value": "VARCHAR"}')) AS sale,
        [
            -- An item needs either an id or a name.
            {
                item: coalesce(nullif(i.item_id, '(not set)'), i.item_name, i.item_id),
                price: i.price,
                quantity: i.quantity,
                category: nullif(i.item_category, '(not set)')
            }
            FOR i IN TRY(json_transform(items, '[{"item_id": "VARCHAR", "item_name": "VARCHAR",
                "price": "DOUBLE", "quantity": "DOUBLE", "item_category": "VARCHAR"}]'))
        ] AS products
    FROM rows
)

SELECT
    CASE
        WHEN event_params IS NOT NULL AND given IS NULL THEN NULL
        WHEN event_name = 'in_app_purchase' THEN 'purchase'
        -- GA4's own click is one on a link to another site.
        WHEN event_name = 'click' THEN 'outbound_click'
        ELSE event_name
    END AS type,
    user_id AS "user",
    user_pseudo_id AS alias,
    event_timestamp AS time,
    coalesce(nullif(sale.transaction_id, '(not set)'), parameter(given, 'transaction_id')) AS "order",
    CASE
        -- An app store's amounts are in millionths.
        WHEN event_name = 'in_app_purchase' THEN (TRY_CAST(parameter(given, 'value') AS DOUBLE) / 1e6)::VARCHAR
        WHEN event_name IN ('purchase', 'refund')
            THEN coalesce(sale.purchase_revenue, sale.refund_value, parameter(given, 'value'))
        ELSE TRY_CAST(parameter(given, 'value') AS DOUBLE)::VARCHAR
    END AS value,
    parameter(given, 'currency') AS currency,
    CASE WHEN event_name = 'purchase' AND len(products) > 0
        THEN to_json([p FOR p IN products IF p.item IS NOT NULL])::VARCHAR END AS lines,
    CASE WHEN len(products) = 1 OR event_name = 'select_item' THEN products[1].item END AS item,
    [p.item FOR p IN products] AS items,
    parameter(given, 'request') AS request,
    parameter(given, 'placement') AS placement,
    coalesce(parameter(given, 'experiment'), parameter(given, 'experiment_id')) AS experiment,
    coalesce(parameter(given, 'arm'), parameter(given, 'variant'), parameter(given, 'variation_id')) AS arm
    /* parameters */
FROM parsed
