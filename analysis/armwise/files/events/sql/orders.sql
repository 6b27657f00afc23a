-- From the table `sent`, whose rows share their order id with others, to whole orders.

CREATE TABLE repeated AS
SELECT "user", goal, "order", min(time) AS first_time, max(time) AS last_time
FROM sent
WHERE "order" IS NOT NULL
GROUP BY ALL
HAVING count(*) > 1;

-- Ids that stand for no order. One that nobody used twice merges nothing, and is left alone.
CREATE TABLE placeholders AS
SELECT "order" AS id
FROM sent
WHERE "order" IN (SELECT "order" FROM repeated WHERE last_time > first_time)
GROUP BY ALL
HAVING count(DISTINCT "user") > 2 OR "order" = '0';

DELETE FROM repeated WHERE "order" IN (FROM placeholders);
UPDATE sent SET "order" = NULL WHERE "order" IN (FROM placeholders);

-- The rows of the orders that have several.
CREATE TABLE several AS
SELECT
    s.* REPLACE (coalesce(s.quantity, 1) AS quantity),
    s.lines IS NULL AND (s.is_flat OR s.item IS NOT NULL) AS is_line,
    s.item IS NULL AND s.time > r.first_time + INTERVAL 1 HOUR AS is_later
FROM sent AS s
JOIN repeated AS r USING ("user", goal, "order");

-- Of the copies of a whole order a report counts the first that has a value, and so do we.
CREATE VIEW first_copies AS
FROM sent ANTI JOIN repeated USING ("user", goal, "order")
UNION ALL BY NAME
FROM several
WHERE NOT is_line
QUALIFY count(value) OVER (
    PARTITION BY "user", goal, "order" ORDER BY coalesce(received, time), time, value, id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
) = 0;

-- Each different line of each file. Its `copies` are alike in what we read, and `kinds` of them
-- differ in the other columns, as a red and a blue shirt may.
CREATE TABLE lines_by_file AS
SELECT
    "user", goal, "order", item, value, price, quantity, category, file,
    CASE WHEN min(time) = max(time) THEN greatest(list_unique(list(other_cells)), 1) ELSE 1 END AS kinds,
    greatest(count(*) - count(id) + list_unique(list(id)), kinds) AS copies,
    min(id) AS id, min(time) AS time, min(received) AS received,
    min(currency) AS currency, min(properties) AS properties
FROM several
WHERE is_line AND NOT is_later
GROUP BY "user", goal, "order", item, value, price, quantity, category, file;

-- Files may be the parts of one export, or exports of the same order on different days. So the last
-- file that has an item speaks for it. Rows with no item are lines only if one file shows that.
CREATE TABLE different_lines AS
FROM lines_by_file
QUALIFY file = max(file) OVER (
    PARTITION BY "user", goal, "order", item,
    CASE WHEN item IS NULL AND EXISTS (
        SELECT 1 FROM lines_by_file WHERE item IS NULL GROUP BY "user", goal, "order", file HAVING count(*) > 1
    ) THEN value END
);

-- Of the orders with several valued lines: those whose lines all have one value, unless that is
-- nearer to a line's price than to the order's.
CREATE VIEW evidence AS
SELECT
    count(*),
    count(*) FILTER (repeats),
    min("order") FILTER (repeats),
    bool_and(is_priced),
    EXISTS (SELECT 1 FROM sent WHERE item IS NOT NULL GROUP BY item HAVING min(value) < max(value))
FROM (
    SELECT
        "order",
        bool_and(price IS NOT NULL) AS is_priced,
        min(value) = max(value) AND NOT (
            is_priced
            AND max(abs(value - price * quantity)) < abs(min(value) - sum(price * quantity * kinds))
        ) AS repeats
    FROM different_lines
    WHERE value > 0
    GROUP BY "user", goal, "order", file
    HAVING sum(kinds) > 1
);

CREATE VIEW joined_counts AS
SELECT
    count(*) FILTER (is_line),
    count(DISTINCT ("user", goal, "order")) FILTER (is_line),
    count(*) FILTER (is_line AND is_later)
FROM several;

-- Sums are of decimals, so that a second reading gives the same to the last bit.
CREATE MACRO exact_sum(amounts) AS list_sum(amounts::DECIMAL(38, 6)[]);

-- An order that was sent twice has each line twice, so what its lines' copies have in common counts
-- once. A row with no item is the order's own, with its total, if it comes from another table than
-- the items or is worth as much as they are.
CREATE MACRO joined(are_totals, are_lines, most_lines, share, shares) AS TABLE
SELECT
    * EXCLUDE (found, sendings, has_own_table),
    exact_sum([l.value * (l.copies // sendings) FOR l IN found IF l.item IS NULL]) AS of_others,
    exact_sum([l.value * (l.copies // sendings) FOR l IN found IF l.item IS NOT NULL]) AS of_items,
    CASE
        WHEN are_totals THEN list_max([l.value FOR l IN found])
        WHEN of_others = of_items OR (has_own_table AND of_others IS NOT NULL) THEN of_others::DOUBLE
        -- A blank beside a value may be a total that stands on the first line only.
        WHEN of_items IS NOT NULL AND NOT are_lines THEN (coalesce(of_others, 0) + of_items)::DOUBLE
        WHEN of_items IS NULL AND of_others IS NOT NULL THEN of_others::DOUBLE
        -- A part of its amount would pass for the whole, whereas a report counts those with none.
        WHEN len([l FOR l IN found IF l.item IS NOT NULL AND coalesce(l.value, l.price) IS NULL]) > 0 THEN NULL
        ELSE exact_sum([coalesce(l.value, l.price * l.quantity) * (l.copies // sendings) FOR l IN found])::DOUBLE
    END AS worth,
    worth AS value,
    nullif([
        line(
            l.item,
            CASE
                WHEN are_totals THEN l.price
                WHEN worth IS NOT NULL THEN coalesce(l.price, l.value / nullif(l.quantity, 0))
            END,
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
        list_reduce(list(copies // kinds), lambda a, b: gcd(a, b)) AS sendings,
        bool_and(item IS NOT NULL OR file NOT IN (SELECT file FROM sent WHERE item IS NOT NULL)) AS has_own_table
    FROM different_lines
    WHERE hash("order") % shares = share
    GROUP BY "user", goal, "order"
);
