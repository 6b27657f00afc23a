{# The `former` rows that are to be replaced. #}
SELECT f.* FROM {{ former }} AS f SEMI JOIN {{ replaced_people }} AS r ON f.uid = r.uid
