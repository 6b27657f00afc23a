CREATE TEMP MACRO line(item, price, quantity, category) AS
{item: item, price: price, quantity: quantity, category: category};

-- Rows that are an order each. One that names an item is its only line.
CREATE TEMP MACRO whole(name) AS TABLE
SELECT * REPLACE (
    coalesce(value, price * coalesce(quantity, 1)) AS value,
    CASE WHEN lines IS NOT NULL OR item IS NULL THEN lines ELSE [
        line(item, coalesce(price, value / nullif(coalesce(quantity, 1), 0)), coalesce(quantity, 1), category)
    ] END AS lines
)
FROM query_table(name);
