{# Some `columns` of the users' rows, once for each of some other experiments that they are in. #}
SELECT p.uid, p.arm, p.entered, o.experiment, o.arm AS other_arm{% for name in columns %}, p.{{ name }}{% endfor %}

FROM {{ chosen }} AS p
JOIN {{ other_arms }} AS o ON p.uid = o.uid
WHERE o.experiment IN ({{ experiments | map("text") | join(", ") }})
ORDER BY p.uid, o.experiment
