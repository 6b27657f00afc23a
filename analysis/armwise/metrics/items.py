"""The live metrics of what kind of items an arm shows. `ranking/traits.py` defines them."""

from dataclasses import replace

from armwise.metrics import needs
from armwise.metrics.metric import Metric, Need
from armwise.metrics.quantities import Tally, per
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
