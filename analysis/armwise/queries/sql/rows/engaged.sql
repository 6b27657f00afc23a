{# The items that a user clicked, bought or rated: the only ones to look for in their slates. #}
SELECT uid, item FROM {{ sent_clicks }} WHERE time >= entered - {{ skew }}
UNION SELECT uid, item FROM {{ bought }}
UNION SELECT uid, item FROM {{ ratings }} WHERE in_window
