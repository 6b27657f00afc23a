-- From the table `sent`, whose rows are purchases or lines of them, to whole orders.

-- Ids that stand for no order. One that nobody used twice merges nothing, and is left alone.
CREATE TABLE repeated AS
SELECT "user", goal, "order", min(time) AS first_time, max(time) AS last_time
FROM sent
WHERE "order" IS NOT NULL
GROUP BY ALL
HAVING count(*) > 1;

CREATE TABLE placeholders AS
SELECT "order" AS id
FROM sent
WHERE "order" IN (SELECT "order" FROM repeated WHERE last_time > first_time)
GROUP BY ALL
HAVING count(DISTINCT "user") > 2 OR "order" = '0';

UPDATE sent SET "order" = NULL WHERE "order" IN (FROM placeholders);

CREATE VIEW marked AS
SELECT
    s.*,
    r.first_time IS NOT NULL AND s.lines IS NULL AND (s.is_flat OR s.item IS NOT NULL) AS is_shared,
    s.item IS NULL AND s.time > r.first_time + INTERVAL 1 HOUR AS is_later
FROM sent AS s
LEFT JOIN repeated AS r USING ("user", goal, "order");

CREATE MACRO line(item, price, quantity, category) AS
{item: item, price: price, quantity: quantity, category: category};

CREATE VIEW single_rows AS
SELECT * REPLACE (
    coalesce(value, price * coalesce(quantity, 1)) AS value,
    CASE WHEN lines IS NOT NULL OR item IS NULL THEN lines ELSE [
        line(item, coalesce(price, value / nullif(coalesce(quantity, 1), 0)), coalesce(quantity, 1), category)
    ] END AS lines
)
FROM marked
WHERE NOT is_shared;

-- Each different line, with the most `copies` of it that one file has: files may overlap.
CREATE TABLE different_lines AS
SELECT
    "user", goal, "order", item, value, price, quantity, category,
    max(copies) AS copies, min(id) AS id, min(time) AS time, min(received) AS received,
    min(currency) AS currency, min(properties) AS properties
FROM (
    SELECT
        "user", goal, "order", item, value, price, coalesce(quantity, 1) AS quantity, category, file,
        greatest(count(*) - count(id) + count(DISTINCT id), 1) AS copies,
        min(id) AS id, min(time) AS time, min(received) AS received,
        min(currency) AS currency, min(properties) AS properties
    FROM marked
    WHERE is_shared AND NOT is_later
    GROUP BY "user", goal, "order", item, value, price, coalesce(quantity, 1), category, file
)
GROUP BY "user", goal, "order", item, value, price, quantity, category;

-- Of the orders with several valued lines, those whose lines have one value that no price explains.
CREATE VIEW evidence AS
SELECT
    count(*),
    count(*) FILTER (repeats),
    min("order") FILTER (repeats),
    bool_and(priced),
    EXISTS (SELECT 1 FROM sent WHERE item IS NOT NULL GROUP BY item HAVING min(value) < max(value))
FROM (
    SELECT
        "order",
        bool_and(price IS NOT NULL) AS priced,
        min(value) = max(value) AND NOT bool_and(coalesce(abs(value - price * quantity) < 0.01, false)) AS repeats
    FROM different_lines
    WHERE value > 0
    GROUP BY "user", goal, "order"
    HAVING count(*) > 1
);

CREATE VIEW joined_counts AS
SELECT count(*), count(DISTINCT ("user", goal, "order")), count(*) FILTER (is_later)
FROM marked
WHERE is_shared;

-- An order that was sent twice has each line twice, so what its lines' copies have in common counts
-- once. Sums are of decimals, so that a second reading gives the same to the last bit.
CREATE MACRO joined(are_totals, most_lines, share, shares) AS TABLE
SELECT
    * EXCLUDE (found, sendings),
    CASE WHEN are_totals THEN list_max([l.value FOR l IN found]) ELSE coalesce(
        list_sum([(l.value * (l.copies // sendings))::DECIMAL(38, 6) FOR l IN found]),
        list_sum([(l.price * l.quantity * (l.copies // sendings))::DECIMAL(38, 6) FOR l IN found])
    )::DOUBLE END AS value,
    nullif([
        line(
            l.item,
            coalesce(l.price, CASE WHEN NOT are_totals THEN l.value / nullif(l.quantity, 0) END),
            l.quantity * (l.copies // sendings),
            l.category
        )
        FOR l IN found IF l.item IS NOT NULL
    ][:most_lines], []) AS lines,
    -1 AS file
FROM (
    SELECT
        "user", goal, "order",
        min(id) AS id, min(time) AS time, min(received) AS received,
        min(currency) AS currency, min(properties) AS properties,
        list_sort(list({item: item, value: value, price: price, quantity: quantity, category: category, copies: copies})) AS found,
        list_reduce(list(copies), lambda a, b: gcd(a, b)) AS sendings
    FROM different_lines
    WHERE hash("order") % shares = share
    GROUP BY "user", goal, "order"
);
