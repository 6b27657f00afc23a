"""What can be wrong with the data. A verdict is given only if it also holds without that part.

To add a doubt, write a function that finds it and list it in `_FINDERS`. The looks, the checks and
the systematic error follow.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from armwise.files.names import listed as quoted_list
from armwise.metrics.amounts import Worth
from armwise.metrics.items import Favoured
from armwise.stats import Moments, contrast, pool
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict.gaps import Gap, GapFinder
from armwise.verdict.observations import ByArm, Observations, Period, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import DAY, Calendar, midnight
from armwise.verdict.variations import Variation

_LEAST_Z = 3
# Uneven places cannot be allowed for, so a false alarm would cost the whole test.
_PLACE_Z = 4
_FALLBACK_POINTS, _SIGN_IN_POINTS, _PLACE_POINTS = 0.01, 0.05, 0.01
_MOST_UNCONVERTED = _MOST_MISSING = 0.01
_LEAST_CATEGORISED, _CATEGORISED_POINTS = 0.95, 0.01
# An arm that falls back more often than this has hardly been seen by its users.
_MOSTLY = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Doubt:
    """Something that is wrong with the data."""

    # The name of the check that reports it.
    check: str
    # What happened, as a clause; and what to do, as sentences.
    found: str
    advice: str
    # How a look is judged again. With none, no verdict can be given.
    variations: tuple[Variation, ...] = ()


def find_doubts(rules: Rules, observed: Observations, users: Subset) -> list[Doubt]:
    """Every doubt about these users' data."""
    rules = rules.at(observed.at)
    return [doubt for finder in _FINDERS for doubt in finder(rules, observed, users)]


def untested_arms(rules: Rules, observed: Observations, users: Subset) -> dict[str, float]:
    """The arms whose users mostly saw other lists than theirs, with the share that fell back."""
    shares, left = _values(observed.fallbacks(users)), rules.weights_at(observed.at)
    mostly = {arm: share for arm, share in shares.items() if share > _MOSTLY and arm in left}
    return {} if rules.paired else mostly


def doubt_of_amounts(rules: Rules, missing: ByArm) -> Doubt | None:
    """If over a few orders have no amount, or clearly more of one arm's than of another's."""
    every, uneven = pool(missing.values()), _differing(rules, missing, 0)
    if not uneven and (every.value or 0) <= _MOST_MISSING:
        return None
    found = amounts_in_words(every)
    if uneven:
        shares = _values(missing)
        found += (
            f" ({shares[uneven]:.1%} in {uneven}, {shares[rules.control]:.1%} in {rules.control})"
        )
    # A fault of one arm may pick out its largest orders, of which the other orders say nothing.
    most: Worth = "the most that a user counts for" if uneven else "a large order"
    worths: tuple[Worth, ...] = ("an average order", most)
    return Doubt(
        check="amounts",
        found=found,
        advice="Send a `value` with every order, and 0 for a free one. Send or import these again "
        "with their `order` and `value`, under a new `id`: the next look takes the amounts in.",
        variations=tuple(
            Variation(choice=f"if orders with no amount were worth {worth}", missing_amounts=worth)
            for worth in worths
        ),
    )


def amounts_in_words(missing: Moments) -> str:
    """How many orders have no amount, as a clause."""
    count, orders = round(missing.total), round(missing.n * float(missing.means[1]))
    return f"{count:,} of {orders:,} purchases {'has' if count == 1 else 'have'} no amount"


def doubt_of_categories(rules: Rules, categorised: ByArm) -> Doubt | None:
    """If an arm shows over a few items with no category, or clearly more than another does."""
    shares = _values(categorised)
    least = min(shares.get(arm, 1) for arm in (rules.control, *rules.treatments))
    if least >= _LEAST_CATEGORISED and not _differing(rules, categorised, _CATEGORISED_POINTS):
        return None
    sides: tuple[Favoured, ...] = ("the control", "the other arms")
    return Doubt(
        check="categories",
        found=categories_in_words(categorised),
        advice="Import a catalogue that gives the other items a category, with `armwise catalogue "
        "import` or --catalogue: the next look takes it in.",
        variations=tuple(
            Variation(choice=f"if items with no category favoured {side}", uncategorised=side)
            for side in sides
        ),
    )


def categories_in_words(categorised: ByArm) -> str:
    """Each arm's share, as a clause."""
    shares = ", ".join(f"{share:.1%} in {arm}" for arm, share in _values(categorised).items())
    return f"diversity rests on the items shown that have a category ({shares})"


def _gaps(rules: Rules, observed: Observations, _: Subset) -> Iterator[Doubt]:
    # Each ship is meant to change a holdback's split from that day on.
    if rules.holdback:
        return
    calendar, entry = Calendar(rules, observed.at), list(observed.entry_days())
    finders = [GapFinder(counts, entry, calendar) for counts in observed.daily_counts()]
    gaps = [] if rules.paired else [gap for finder in finders for gap in finder.in_one_arm()]
    # A treatment that sells nothing may be broken, but the control is what the shop has been doing.
    if finders and not rules.paired and rules.primary.better == "higher":
        gaps = finders[0].throughout(rules.control) or gaps
    if gaps:
        yield Doubt(
            check="arm_gap",
            found=_gaps_in_words(gaps),
            advice="Find what changed for that arm on those days, such as a release that broke "
            "its tracking. If events were lost, import them: the next look takes them in.",
            variations=_without(gaps),
        )
    if gaps := [gap for finder in finders for gap in finder.in_all_arms()]:
        yield Doubt(
            check="log_gap",
            found=_gaps_in_words(gaps),
            advice="Mend the feed, and import what was lost: the next look takes it in. For an "
            "export that ends there, give that day as --as-of.",
            variations=_without(gaps),
        )


def _fallbacks(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    if rules.paired or rules.primary.of_service:
        return
    arms = observed.fallbacks(users)
    if arm := _differing(rules, arms, _FALLBACK_POINTS):
        shares = _values(arms)
        more, fewer = sorted((arm, rules.control), key=shares.__getitem__, reverse=True)
        # At worst a list that fell back was worth nothing, and the arm's own earned it all.
        factors = {a: max(1 - share, 0.01) ** -rules.primary.sign for a, share in shares.items()}
        yield Doubt(
            check="fallback",
            found=f"{shares[more]:.1%} of the lists of {more} were fallbacks, against "
            f"{shares[fewer]:.1%} of those of {fewer}",
            advice=f"So {more} is partly judged on other lists than its own. Mend its "
            "recommender, or raise `timeout_ms`.",
            variations=(Variation(choice="if fallbacks were worth nothing", factors=factors),),
        )


def _sign_ins(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    if not rules.paired and (arm := _differing(rules, observed.sign_ins(users), _SIGN_IN_POINTS)):
        choice = "without the events that only a sign-in after entry brings in"
        yield Doubt(
            check="sign_ins",
            found=f"users of {arm} and of {rules.control} sign in at different rates, so more of "
            "one arm's events on other devices are seen",
            advice="Assign by account where you can, or send `identify` before the exposure.",
            variations=(Variation(choice=choice, without_later_ids=True),),
        )


def _places(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    places = observed.places(users) if rules.paired else Moments.empty()
    lead = places.value if places.n >= FEW_USERS else None
    if lead and abs(lead) > max(_PLACE_POINTS, _PLACE_Z * math.sqrt(places.variance / places.n)):
        favoured = rules.treatments[0] if lead > 0 else rules.control
        yield Doubt(
            check="team_places",
            found=f"the items of {favoured} had more or higher places in the lists, which draw "
            "clicks by themselves",
            advice="Let /v1/recommend merge the lists, or toss a coin for which team goes first "
            "in each pair. Then start again under a new key.",
        )


def _currencies(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    if not any(criterion.money for criterion in rules.judged):
        return
    orders = observed.orders(users)
    if (left_out := sum(orders.unconverted.values())) > _MOST_UNCONVERTED * orders.total:
        yield Doubt(
            check="currencies",
            found=f"{left_out:,} of {orders.total:,} orders are left out of money, as there is no "
            f"rate for {quoted_list(list(orders.unconverted))}",
            advice="Add the rates to `plan.rates`, which may be done at any time.",
        )


def _amounts(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    on_money = any(criterion.money for criterion in rules.judged)
    if on_money and (doubt := doubt_of_amounts(rules, observed.missing_amounts(users))):
        yield doubt


def _categories(rules: Rules, observed: Observations, users: Subset) -> Iterator[Doubt]:
    if doubt := doubt_of_categories(rules, observed.categorised(users)):
        yield doubt


_FINDERS: tuple[Callable[[Rules, Observations, Subset], Iterator[Doubt]], ...] = (
    _gaps,
    _fallbacks,
    _sign_ins,
    _places,
    _currencies,
    _amounts,
    _categories,
)


def _values(arms: ByArm) -> dict[str, float]:
    return {arm: moments.value for arm, moments in arms.items() if moments.value is not None}


def _differing(rules: Rules, arms: ByArm, points: float) -> str | None:
    """A treatment whose share is clearly, and by more than `points`, another than the control's."""
    shares = _values(arms)
    for arm in rules.treatments if rules.control in shares else ():
        if arm in shares and abs(shares[arm] - shares[rules.control]) > points:
            found = contrast(arms[rules.control], arms[arm])
            # No variance at all means that every user of an arm has the same share.
            constant = found is None and min(arms[rules.control].n, arms[arm].n) >= FEW_USERS
            if constant or (found and abs(found.z) > _LEAST_Z):
                return arm
    return None


def _without(gaps: Sequence[Gap]) -> tuple[Variation, ...]:
    named = [(gap.first, gap.last) for gap in gaps]
    others = [[gap.other_side] for gap in gaps if gap.other_side]
    return tuple(
        Variation(
            choice=f"without {' and '.join(dict.fromkeys(days_in_words(*run) for run in runs))}",
            doubtful_days=tuple(_period(*run) for run in runs),
        )
        for runs in (named, *others)
    )


def _period(first: date, last: date) -> Period:
    return midnight(first), midnight(last) + DAY


def days_in_words(first: date, last: date) -> str:
    """One day, or a run of them."""
    return str(first) if first == last else f"{first} to {last}"


def _gaps_in_words(gaps: Sequence[Gap]) -> str:
    clauses = []
    for gap in gaps:
        when = f"{'on' if gap.first == gap.last else 'from'} {days_in_words(gap.first, gap.last)}"
        events = f"`{gap.event_type}` events"
        if gap.arm is None:
            clauses.append(f"next to no {events} came in any arm {when}")
        else:
            size = "more" if gap.surge else "fewer"
            clauses.append(f"{gap.arm} had far {size} {events} {when} than its usual share")
    return ", and ".join(dict.fromkeys(clauses))
