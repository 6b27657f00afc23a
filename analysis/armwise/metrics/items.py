"""The live metrics of what kind of items an arm shows. `ranking/traits.py` defines them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from armwise.metrics import needs
from armwise.metrics.metric import Metric, Need
from armwise.metrics.quantities import Tally, formula, per
from armwise.ranking.traits import DIVERSITY, TRAITS, Trait

# No single event meets these two: the table of items does.
PAST_CHOICES = Need(
    "clicks, liked ratings or purchases with `lines` from the 14 days before the start "
    "(`armwise import` brings in the past)",
    (),
)
ITEM_CATEGORIES = Need(
    "a catalogue with categories (`armwise catalogue import`), or order `lines` or an `anchor` "
    "with a `category` from the 14 days before the start",
    (),
)


def _live(trait: Trait) -> Metric:
    """Averaged over each user's slates, and then over users."""
    slates = Tally("traits", where=f"{trait.name} IS NOT NULL")
    return Metric(
        name=trait.name,
        about=trait.about,
        numerator=per(replace(slates, how="sum", value=trait.name), slates),
        among=slates,
        unit="share" if trait.is_share else "number",
        better=trait.better,
        of_slates=True,
        covariate=None,
        needs=(needs.SLATES, ITEM_CATEGORIES if trait is DIVERSITY else PAST_CHOICES),
    )


OF_ITEMS = tuple(map(_live, TRAITS.values()))

CATEGORISED = Metric(
    name="categorised items",
    about="Share of the items shown that have a category",
    numerator=Tally("traits", "sum", "categorised"),
    denominator=Tally("traits", "sum", "places"),
    covariate=None,
)

# Whose lists the items with no category are taken to make as varied as can be. They then make the
# other arms' lists as little varied as can be.
Favoured = Literal["the control", "the other arms"]

_LISTS = Tally("traits", where="places > 1")
_LEAST, _MOST = (replace(_LISTS, how="sum", value=f"{end}_diversity") for end in ("least", "most"))


def tallies_of_bounds(judged: Iterable[Metric]) -> list[Tally]:
    """What `with_uncategorised` reads, if diversity is among these metrics."""
    return [_LISTS, _LEAST, _MOST] if any(m.name == DIVERSITY.name for m in judged) else []


def with_uncategorised(metric: Metric, favoured: Favoured, control: int) -> Metric:
    """Diversity over all the items shown, given the control's number. Other metrics stay."""
    if metric.name != DIVERSITY.name:
        return metric
    ends = (_MOST, _LEAST) if favoured == "the control" else (_LEAST, _MOST)
    total = formula(f"CASE WHEN arm = {control} THEN {{0}} ELSE {{1}} END", *ends)
    return replace(metric, numerator=per(total, _LISTS), among=_LISTS)
