"""What each arm is worth in money, and the chance that it is better."""

from datetime import timedelta

from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import (
    Block,
    Cell,
    Fact,
    Facts,
    Paragraph,
    Section,
    TableBlock,
    note,
)
from armwise.render.outline.money import PER_MONTH, chance, money, money_range, ranked_worths
from armwise.results.report import Report
from armwise.results.worth import DAYS, Gain, Worth

ORDER = 10

_REVENUE = f"Revenue {PER_MONTH}"


def section(report: Report) -> Section:
    """Nothing until a verdict stands."""
    worths = ranked_worths(report)
    blocks: list[Block] = []
    if any(worth.gain or chance(report, arm) for arm, worth in worths.items()):
        blocks.append(_table(report, worths) if len(worths) > 1 else _facts(report, worths))
    for reason in dict.fromkeys(worth.reason for worth in worths.values() if worth.reason):
        blocks.append(Paragraph(reason, note=True, coded=True))
    gains = [(arm, worth.gain) for arm, worth in worths.items() if worth.gain]
    for arm, gain in gains[:1]:
        blocks += [Paragraph(caveat, "warn", coded=True) for caveat in gain.caveats]
        blocks.append(note(_basis(report, arm, gain)))
    return Section("worth", "What it is worth", blocks, folded=False)


def _chance_title(report: Report) -> str:
    return f"Chance to be better on {report.primary}"


def _amount(report: Report, gain: Gain) -> tuple[str, str]:
    ends = money_range(gain.revenue_ci, report.currency)
    return money(gain.revenue, report.currency), f"{units.level(report)} range {ends}"


def _facts(report: Report, worths: dict[str, Worth]) -> Facts:
    [(arm, worth)] = worths.items()
    facts = [Fact(_REVENUE, *_amount(report, worth.gain))] if worth.gain else []
    if likely := chance(report, arm):
        against = f"{arm} against {report.control}"
        facts.append(Fact(_chance_title(report), likely, against))
    return Facts(facts)


def _table(report: Report, worths: dict[str, Worth]) -> TableBlock:
    in_money = any(worth.gain for worth in worths.values())
    rows = []
    for arm, worth in worths.items():
        amount = Cell(*_amount(report, worth.gain)) if worth.gain else Cell(numbers.MISSING)
        rows.append([Cell(arm), *[amount][:in_money], Cell(chance(report, arm) or numbers.MISSING)])
    titles = ["Arm", *[_REVENUE][:in_money], _chance_title(report)]
    return TableBlock(titles, rows, numeric=range(1, len(titles)))


def _basis(report: Report, arm: str, gain: Gain) -> str:
    """What the first figure rests on."""
    days = f"{numbers.day(gain.start)} to {numbers.day(gain.end - timedelta.resolution)}"
    if gain.traffic < 1:
        days += f", scaled up from {numbers.exact_percent(gain.traffic)} of traffic"
    lift, baseline = units.lift(gain.lift), money(gain.baseline, report.currency, signed=False)
    if report.design == "holdback":
        return f"That is {lift} on {baseline} for those not held back, as measured from {days}."
    whose = "the targeted users" if gain.targeted else "all users who reach this test"
    said = (
        f"With {arm}, revenue is forecast to change by {lift}, on the {baseline} that {whose} "
        f"bring in over {DAYS} days at the pace of {days}. That assumes the effect lasts."
    )
    if report.primary != "revenue" and report.decision.verdict == "ship":
        said += f" The verdict is on {report.primary}; revenue has its own, often wider, range."
    return said
