{# The copies among which only their content can decide. #}
SELECT row_id FROM {{ copies }} WHERE tied
