{# How many users of each arm are in each arm of another experiment. #}
SELECT o.experiment, o.arm AS other_arm, p.arm, COUNT(*) AS users
FROM {{ other_arms }} AS o
JOIN {{ chosen }} AS p ON o.uid = p.uid
GROUP BY o.experiment, o.arm, p.arm
