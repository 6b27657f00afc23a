{# The share of what an arm showed that the control showed too, and that of the two mixed halves. #}
SELECT
    arm, COUNT(NULLIF(own, 0)) AS items,
    {{ sql.exact_sum("CASE WHEN own < control THEN own WHEN own >= control THEN control END") }} AS overlap,
    {{ sql.exact_sum("CASE WHEN even < odd THEN even WHEN even >= odd THEN odd END") }} AS by_chance
FROM {{ item_shares }}
GROUP BY arm
