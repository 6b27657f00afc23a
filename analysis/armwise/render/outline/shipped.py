"""What many experiments come to: the worth of their ships, and how many of them won."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Fact, Facts, Group, Paragraph, TableBlock
from armwise.render.outline.money import PER_MONTH, money, money_range
from armwise.render.outline.readings import alpha, has_verdict
from armwise.render.text import listed
from armwise.results.effects import Interval
from armwise.results.report import Report
from armwise.results.worth import DAYS, Gain, Worth
from armwise.stats import normal_bound

# Tests may differ in their alpha, and a sum has one.
_ALPHA = 0.05
_RANGE = f"{1 - _ALPHA:.0%} range"


@dataclass(frozen=True)
class _Part:
    """An arm in a sum, which counts for a `share` of its gain."""

    report: Report
    worth: Worth
    share: float = 1


def programme_blocks(reports: Sequence[Report]) -> list[Block]:
    """The sums and the win rate, then each holdback beside the ships that it covers."""
    ships = [_Part(r, worth) for r in reports for worth in r.worth.values() if worth.shipped]
    waiting = [
        _Part(r, worth)
        for r in reports
        if (worth := r.worth.get(r.decision.arm or ""))
        and not any(one.shipped for one in r.worth.values())
    ]
    facts = [*_sums("Shipped", ships), *_sums("Won, but not shipped", waiting), *_wins(reports)]
    blocks: list[Block] = [Facts(facts)] if facts else []
    if unknown := [part.report.experiment for part in ships if not part.worth.gain]:
        said = f"Shipped with no figure in money, and so in no sum: {listed(unknown)}."
        blocks.append(Paragraph(said, "warn"))
    holdbacks = [
        _beside_its_ships(report, worth.gain, ships)
        for report in reports
        for worth in report.worth.values()
        if report.design == "holdback" and worth.gain
    ]
    if holdbacks:
        titles = ["Holdback", f"Measured, per {DAYS} days", "Forecast for its ships", "Ships"]
        blocks.append(TableBlock(titles, holdbacks))
    if blocks:
        notes = [_SUMS] * bool(ships or waiting) + [_WINS] + [_HOLDBACKS] * bool(holdbacks)
        explained = [Paragraph(text, note=True, coded=True) for text in notes]
        blocks.append(Group("How these are counted", explained, folded=True))
    return blocks


_SUMS = (
    f"Sums are of forecast revenue {PER_MONTH}, and take each gain to last. Shipped means by "
    "`stop --ship`, and not taken back."
)
_WINS = (
    "A win is a verdict to ship that stands. Holdbacks, and tests with no verdict yet or an "
    "invalid one, are not counted, but a withdrawn verdict is. Archived tests count by their last "
    "reports, unless the run named its keys."
)
_HOLDBACKS = (
    "A holdback's ships are those made after its start, all of whose placements it holds. Each "
    "counts for the part of those days on which it was live. The holdback also measures running "
    "tests. Where the two differ, trust the holdback."
)


def _total(parts: Sequence[_Part]) -> tuple[float, Interval]:
    """The tests' errors are independent, so on each side their squares add up."""
    total = below = above = 0.0
    for part in parts:
        if gain := part.worth.gain:
            widen = part.share * normal_bound(_ALPHA) / normal_bound(alpha(part.report))
            total += part.share * gain.revenue
            below = math.hypot(below, widen * (gain.revenue - gain.revenue_ci[0]))
            above = math.hypot(above, widen * (gain.revenue_ci[1] - gain.revenue))
    return total, (total - below, total + above)


def _in_words(parts: Sequence[_Part], currency: str | None) -> tuple[str, str]:
    total, ends = _total(parts)
    return money(total, currency), f"{_RANGE} {money_range(ends, currency)}"


def _sums(label: str, parts: Sequence[_Part]) -> list[Fact]:
    by_currency: dict[str | None, list[_Part]] = {}
    for part in (part for part in parts if part.worth.gain):
        by_currency.setdefault(part.report.currency, []).append(part)
    facts = []
    for currency, own in by_currency.items():
        total, ends = _in_words(own, currency)
        keys = listed([part.report.experiment for part in own], most=4)
        facts.append(Fact(f"{label}: revenue per {DAYS} days", total, f"{ends}, from {keys}"))
    return facts


def _wins(reports: Sequence[Report]) -> list[Fact]:
    ended = [report for report in reports if has_verdict(report) or report.decision.withdrawn]
    if not ended:
        return []
    won = sum(report.decision.verdict == "ship" for report in ended)
    of_all = f"{won} of {plural(len(ended), 'finished test')}"
    return [Fact("Win rate", numbers.progress(won / len(ended)), of_all)]


def _beside_its_ships(holdback: Report, measured: Gain, ships: Sequence[_Part]) -> list[Cell]:
    began = holdback.start or measured.start
    covered = [
        _Part(ship.report, ship.worth, _live_share(ship.worth.shipped, measured))
        for ship in ships
        if ship.worth.shipped and began <= ship.worth.shipped < measured.end
        if ship.report.placements and set(ship.report.placements) <= set(holdback.placements)
    ]
    counted = [p for p in covered if p.worth.gain and p.report.currency == holdback.currency]
    keys = [part.report.experiment for part in counted]
    others = [part.report.experiment for part in covered if part.report.experiment not in keys]
    days = f"{numbers.day(measured.start)} to {numbers.day(measured.end - timedelta.resolution)}"
    return [
        Cell(holdback.experiment, days + (", targeted users only" if measured.targeted else "")),
        Cell(*_in_words([_Part(holdback, Worth(gain=measured))], holdback.currency)),
        Cell(*_in_words(counted, holdback.currency)) if counted else Cell(numbers.MISSING),
        Cell(listed(keys) or "none", f"no figure to add for {listed(others)}" if others else ""),
    ]


def _live_share(since: datetime, measured: Gain) -> float:
    return min((measured.end - since) / (measured.end - measured.start), 1)
