{# The events that had been received by the scope's moment. #}
SELECT * FROM {{ once }} WHERE received <= {{ scope.as_of }}
