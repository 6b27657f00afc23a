"""Metrics of the data itself. Checks and doubts read them, and no table shows them."""

from dataclasses import replace

from armwise.metrics.catalogue import ALL_CLICKS, ORDERS, SLATES
from armwise.metrics.metric import Metric
from armwise.metrics.parts import limited_parts_of, parts_of
from armwise.metrics.quantities import Tally, formula

UNMATCHED_CLICKS = Metric(
    name="unmatched clicks",
    about="Share of clicks that no impression explains",
    numerator=Tally("clicks", where="unmatched"),
    denominator=ALL_CLICKS,
    covariate=None,
)
SLATES_SEEN = Metric(
    name="slates seen",
    about="Slates per user who was shown any",
    numerator=SLATES,
    among=SLATES,
    of_slates=True,
    covariate=None,
)
# Buyers are left out, as many shops sign users in at the checkout and a better arm has more.
SIGN_INS = Metric(
    name="sign-ins",
    about="Share of non-buyers who signed in after they entered",
    numerator=formula("CASE WHEN signed_in THEN 1 ELSE 0 END"),
    among=formula("1 - {0}", replace(ORDERS, how="any")),
    covariate=None,
)
TEAM_PLACES = Metric(
    name="team places",
    about="The treatment's share of the places less the control's, each place weighing 1 ÷ rank",
    numerator=Tally("places", "sum", "team * weight"),
    denominator=Tally("places", "sum", "weight"),
    covariate=None,
)


def before_exposure(primary: Metric) -> Metric | None:
    """The primary metric's covariate, as a metric."""
    parts = parts_of(primary)
    if "numer_covariate" not in parts:
        return None
    return Metric(
        name="before exposure",
        about="",
        numerator=parts["numer_covariate"],
        denominator=parts.get("denom_covariate"),
        binary=primary.binary and not primary.of_slates,
        covariate=None,
    )


def users_limited(metric: Metric) -> Metric | None:
    """The share of users whose part in a judged metric is limited, if any can be."""
    plain, limited = parts_of(metric), limited_parts_of(metric)
    changed = [name for name in ("numer", "denom") if plain.get(name) != limited.get(name)]
    if not changed:
        return None
    differs = " OR ".join(f"{{{2 * n}}} <> {{{2 * n + 1}}}" for n in range(len(changed)))
    pairs = (parts[name] for name in changed for parts in (plain, limited))
    return Metric(
        name=f"users limited on {metric.name}",
        about="",
        numerator=formula(f"CASE WHEN {differs} THEN 1 ELSE 0 END", *pairs),
        covariate=None,
    )
