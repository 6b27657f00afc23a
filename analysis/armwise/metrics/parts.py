"""The numbers that a metric takes from each user: as they are, and limited for the verdict."""

from collections.abc import Iterable

from armwise.metrics.catalogue import ALL_CLICKS
from armwise.metrics.metric import Metric
from armwise.metrics.quantities import Pooled, Quantity, Tally, formula, in_history, tallies_in

# At the percentile itself, an arm with a thinner tail would ship twice as often as it should.
LIMIT_FACTOR, LIMIT_LEVEL = 3, 0.99


def parts_of(metric: Metric) -> dict[str, Quantity]:
    """The metric's variables, by the names that `Moments` has for them."""
    found = {"numer": metric.numerator}
    if metric.denominator is not None:
        found["denom"] = metric.denominator
    if metric.covariate is None or metric.statistic != "ratio":
        return found
    if metric.covariate != "itself":
        return found | {"numer_covariate": metric.covariate}
    if metric.of_slates:
        return found | {"numer_covariate": in_history(ALL_CLICKS)}
    found["numer_covariate"] = in_history(metric.numerator)
    if metric.denominator is not None:
        found["denom_covariate"] = in_history(metric.denominator)
    elif metric.among is not None:
        found["denom_covariate"] = formula("CASE WHEN {0} > 0 THEN 1 END", in_history(metric.among))
    return found


def limited_parts_of(metric: Metric) -> dict[str, Quantity]:
    """The same with sums and counts limited, so that no one user decides or drowns a verdict."""
    parts = parts_of(metric)
    if metric.statistic != "ratio":
        return parts
    for above, below in (("numer", "denom"), ("numer_covariate", "denom_covariate")):
        numerator, denominator = parts.get(above), parts.get(below)
        if numerator is None or not is_unbounded(numerator):
            continue
        value = numerator
        if denominator is not None and is_unbounded(denominator):
            # The user keeps their own ratio, and only weighs less.
            weight = formula(
                "LEAST(1, {0} / NULLIF(ABS({1}), 0))", limit_of(denominator), denominator
            )
            value = formula("{0} * {1}", numerator, weight)
            parts[below] = formula("{0} * {1}", denominator, weight)
        # A very slow list is no fault of the data: it is what a guardrail on latency is for.
        if metric.family != "service" or above == "numer_covariate":
            value = formula("GREATEST(LEAST({0}, {1}), -{1})", value, limit_of(numerator))
        parts[above] = value
    return parts


def is_unbounded(quantity: Quantity) -> bool:
    """Whether it is a user's sum or count, and not a share or a mean."""
    return isinstance(quantity, Tally) and quantity.how != "any"


def limit_of(quantity: Quantity) -> Quantity:
    """Three times the 99th percentile of the users who have any, or of the fifth-largest value."""
    size = formula("NULLIF(ABS({0}), 0)", quantity)
    pools = Pooled(size, LIMIT_LEVEL), Pooled(size, "fifth-largest")
    return formula(f"{LIMIT_FACTOR} * LEAST({{0}}, {{1}})", *pools)


def tallies_of(metrics: Iterable[Metric]) -> list[Tally]:
    """Every tally that the metrics read, once."""
    quantities = (q for metric in metrics for q in (*parts_of(metric).values(), metric.among) if q)
    return list(dict.fromkeys(tally for quantity in quantities for tally in tallies_in(quantity)))


def judged_tallies_of(metrics: Iterable[Metric]) -> list[Tally]:
    """The same, and the counts by which money is judged again where amounts are missing."""
    tallies = tallies_of(metrics)
    money = [tally for tally in tallies if tally.is_money]
    return [*tallies, *(t.with_amount for t in money), *(t.without_amount for t in money)]
