"""How the simulated shoppers behave. `truth` derives its exact values from these same chances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CATEGORIES = ("books", "games", "garden", "kitchen", "music", "outdoors", "pets", "tools")
ITEMS_PER_CATEGORY = 30
SURVEY_CHANCE = 0.1
BUY_AFTER_CLICK = 0.12

_FAVOURITE_APPEAL = 5.0
_CLICK_SCALE = 0.025
_WANT_CHANCE = 0.03
_LOYALTY_FROM_A_GOOD_SLATE = 0.25

Chances = NDArray[np.float64]


class VisitOutcome(NamedTuple):
    """What a shopper did in one visit."""

    clicked: list[str]
    bought: list[str]


class Shop:
    """Items with a price and an appeal; shoppers with a favourite category and a level of activity.

    In a visit a shopper may be tempted by each item of the slate, and may then buy it. They may
    also have come wanting one item, which they buy whatever is shown, through the slate if it is
    there. That is why a slate is credited with more than it earns.
    """

    def __init__(self, seed: int, users: int) -> None:
        rng = np.random.default_rng(seed)
        self.seed = seed
        self.items = [f"{name}-{n:02}" for name in CATEGORIES for n in range(ITEMS_PER_CATEGORY)]
        self.prices = np.round(rng.lognormal(3.1, 0.5, len(self.items)), 2)
        self._position = {item: position for position, item in enumerate(self.items)}
        self._category = np.repeat(np.arange(len(CATEGORIES)), ITEMS_PER_CATEGORY)
        in_favourite = self._category == np.arange(len(CATEGORIES))[:, None]
        quality = rng.lognormal(0, 0.45, len(self.items))
        self._appeal = quality * np.where(in_favourite, _FAVOURITE_APPEAL, 1)
        taste = (self._appeal * quality) ** 1.5
        self._taste = taste / taste.sum(axis=1, keepdims=True)
        self._taste_edges = self._taste.cumsum(axis=1)[:, :-1]

        self.users = [f"shopper-{seed}-{n}" for n in range(users)]
        favourites = rng.integers(len(CATEGORIES), size=users).tolist()
        activities = rng.lognormal(-0.32, 0.8, users).tolist()  # mean 1, heavy tail
        self._favourite = dict(zip(self.users, favourites, strict=True))
        self._activity: dict[str, float] = dict(zip(self.users, activities, strict=True))
        self._on_phone = {user for user in self.users if rng.random() < 0.6}

    def positions(self, items: Sequence[str]) -> list[int]:
        """Where the items stand in `items` and `prices`."""
        return [self._position[item] for item in items]

    def category(self, item: str) -> str:
        """The name of the item's category."""
        return str(CATEGORIES[self._category[self._position[item]]])

    def device(self, user: str) -> str:
        """What the shopper browses on. It changes nothing, so no segment truly differs."""
        return "phone" if user in self._on_phone else "desktop"

    def temptations(self, user: str, items: Sequence[str]) -> Chances:
        """The chance that each place of a slate draws a click by itself."""
        appeal = self._appeal[self._favourite[user], self.positions(items)]
        attention = 1 / np.sqrt(np.arange(1, len(items) + 1))
        chances: Chances = _CLICK_SCALE * self._activity[user] ** 0.5 * appeal**0.6 * attention
        return np.minimum(chances, 0.9)

    def wants(self, user: str) -> Chances:
        """For each of the shop's items, the chance of coming to buy it."""
        taste: Chances = self._taste[self._favourite[user]]
        return self._want_chance(user) * taste

    def click_chances(self, user: str, items: Sequence[str]) -> Chances:
        """The chance of a click at each place of a slate, for either reason."""
        wanted = self.wants(user)[self.positions(items)]
        return 1 - (1 - self.temptations(user, items)) * (1 - wanted)

    def return_chance(self, user: str, items: Sequence[str]) -> float:
        """The chance of a visit on any later day, for a shopper who is shown this slate."""
        loyalty = 1 + _LOYALTY_FROM_A_GOOD_SLATE * self._fit(user, items)
        return min(0.1 * self._activity[user] * loyalty, 0.9)

    def praise_chance(self, user: str, items: Sequence[str]) -> float:
        """A survey's score is 1 plus four tries at this chance."""
        return 0.6 + 0.1 * self._fit(user, items)

    def browse(self, user: str, count: int, rng: np.random.Generator) -> list[str]:
        """Items that the shopper finds without any slate."""
        drawn = self._taste_edges[self._favourite[user]].searchsorted(rng.random(count))
        return [self.items[position] for position in drawn]

    def visit(self, user: str, items: Sequence[str], rng: np.random.Generator) -> VisitOutcome:
        """One visit with this slate on the page."""
        tempted = np.flatnonzero(rng.random(len(items)) < self.temptations(user, items))
        clicked = [items[place] for place in tempted.tolist()]
        bought = [item for item in clicked if rng.random() < BUY_AFTER_CLICK]
        if rng.random() < self._want_chance(user):
            (wanted,) = self.browse(user, 1, rng)
            bought.append(wanted)
            if wanted in items and wanted not in clicked:
                clicked.append(wanted)
        return VisitOutcome(clicked, bought)

    def _want_chance(self, user: str) -> float:
        return min(_WANT_CHANCE * float(self._activity[user] ** 0.5), 0.9)

    def _fit(self, user: str, items: Sequence[str]) -> float:
        """The share of the slate that is of the shopper's favourite category."""
        favourite = CATEGORIES[self._favourite[user]]
        return sum(item.startswith(favourite) for item in items) / max(len(items), 1)
