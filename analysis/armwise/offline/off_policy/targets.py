"""The policies to judge, each turned into its choices on the log's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_matrix

from armwise.errors import InputError
from armwise.offline.off_policy.shown import Choices, ItemChances, NoSupportError, Occasion, Shown
from armwise.offline.recommenders.calling import NoAnswerError, Trained
from armwise.offline.recommenders.interactions import Indices, Interactions

# A policy's list on an occasion, at least as long as asked for if it can be.
Lister = Callable[[Occasion, int], Sequence[str]]
# A policy's chance of each item on an occasion, at a position.
Chances = Callable[[Occasion, int], Mapping[str, float]]

# A share of choices that may lack support, and so count as earning nothing. It biases an estimate
# by about as much, which is far inside any interval that such a log gives.
_MOST_UNSUPPORTED = 0.01


@dataclass(frozen=True)
class _Offer:
    """A policy's chance of each item at one position."""

    occasion: Occasion
    position: int
    chances: Mapping[str, float]


def as_logged(shown: Shown) -> Choices:
    """The policy that wrote the log."""
    return Choices(shown.propensity)


def uniform(shown: Shown) -> Choices:
    """Any item of a table, or any of a slate's candidates, with equal chance."""
    if shown.has_candidates:
        return as_logged(shown)
    chances = dict.fromkeys(shown.item_ids, 1 / len(shown.item_ids))
    return of_chances(shown, lambda occasion, place: chances, same_for_all=True)


def of_chances(shown: Shown, chances: Chances, *, same_for_all: bool = False) -> Choices:
    """A policy that has its chances for each occasion and position."""
    occasions, of_row = shown.occasions, shown.occasion
    if same_for_all and not shown.has_candidates:
        occasions, of_row = [Occasion(None, None, None)], np.zeros_like(of_row)
    places = int(shown.position.max()) + 1
    cases, case = np.unique(of_row * places + shown.position, return_inverse=True)
    offers = [
        _Offer(occasions[code], place, chances(occasions[code], place))
        for code, place in zip(*(part.tolist() for part in divmod(cases, places)), strict=True)
    ]
    return _of_offers(shown, offers, case)


def of_lists(shown: Shown, lister: Lister) -> Choices:
    """A policy that always shows the top of its list."""
    length = int(shown.position.max()) + 1
    listed = lru_cache(1)(lambda occasion: lister(occasion, length))
    return of_chances(shown, lambda on, place: dict.fromkeys(listed(on)[place : place + 1], 1.0))


def _of_offers(shown: Shown, offers: Sequence[_Offer], case: Indices) -> Choices:
    """From each distinct case's offer. Refuses a policy that goes where the log never went."""
    index = {item: code for code, item in enumerate(shown.item_ids)}
    seen = np.unique(shown.position * len(index) + shown.item).tolist()
    logged = {divmod(code, len(index)) for code in seen}

    def supported(offer: _Offer, item: str) -> bool:
        candidates = offer.occasion.candidates
        return item in candidates if candidates else (offer.position, index.get(item)) in logged

    cases, items, chances, example = [], [], [], ""
    for number, offer in enumerate(offers):
        for item, chance in offer.chances.items():
            if supported(offer, item):
                cases.append(number)
                items.append(index[item])
                chances.append(chance)
            elif chance:
                example = example or _describe(offer, f"item {item!r}")
        if not offer.chances:
            example = example or _describe(offer, "nothing")
    spread = ItemChances(csr_matrix((chances, (cases, items)), (len(offers), len(index))), case)
    lacking = 1 - float(np.asarray(spread.chances.sum(axis=1))[case].mean()) if example else 0.0
    if lacking > _MOST_UNSUPPORTED:
        limit = (
            "are not among the slate's candidates (--rerank judges its order of those)"
            if shown.has_candidates
            else "are never in the log at that position"
        )
        raise NoSupportError(f"{lacking:.0%} of its choices {limit}. It shows {example}")
    return replace(Choices.of(shown, spread), unsupported=lacking)


def live_order(occasion: Occasion, count: int) -> Sequence[str]:
    """What the arm shows when it does not explore."""
    return occasion.candidates or ()


class Reranker:
    """Orders a slate's candidates as a lister does. The rest follow in the live order."""

    def __init__(self, lister: Lister, length: int) -> None:
        self._lister, self._length = lister, length
        self.untouched = 0

    def __call__(self, occasion: Occasion, count: int) -> Sequence[str]:
        candidates = dict.fromkeys(occasion.candidates or ())
        known = [item for item in self._lister(occasion, self._length) if item in candidates]
        self.untouched += not known
        return list(dict.fromkeys([*known, *candidates]))


def model_lister(model: Trained, train: Interactions) -> Lister:
    """A model's list for the occasion's user. A predictor orders the candidates by its ratings."""
    # A user's occasions come one after another.
    recommend = lru_cache(1)(model.recommend)

    def lister(occasion: Occasion, count: int) -> Sequence[str]:
        user, candidates = occasion.user, occasion.candidates
        if user is None:
            raise InputError(
                f"{model.name} recommends for a user, and the log has no `user` column"
            )
        try:
            if model.recommends:
                return recommend(user, count)
            if candidates is None:
                raise InputError(f"{model.name} makes no lists, and a table has no candidates")
            ratings = model.predict(user, candidates)
        except NoAnswerError:
            if user in train.user_index:
                raise
            return []
        return [candidates[i] for i in np.argsort(-ratings, kind="stable") if ~np.isnan(ratings[i])]

    return lister


def _describe(offer: _Offer, what: str) -> str:
    user = f" to user {offer.occasion.user!r}" if offer.occasion.user else ""
    return f"{what}{user} at position {offer.position + 1}"
