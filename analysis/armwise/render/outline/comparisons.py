"""Tables of effects, which most sections share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import Block, Cell, Group, Paragraph, TableBlock, note
from armwise.render.outline.readings import (
    Reading,
    contenders,
    effect_of,
    limited_effect,
    ranked,
    reading,
    value_of,
)
from armwise.render.plots import Axis, IntervalBar, interval_bars
from armwise.render.text import listed, sentence, shorten
from armwise.results.effects import Effect, Estimate
from armwise.results.report import MetricResult, Report

# With more arms than this, only the leading one's details are open.
FEW_ARMS = 3
# A lift past this runs off the scale, where it would flatten the other bars of its table.
_WILD_LIFT = 2


@dataclass(frozen=True)
class ComparedArm:
    """One arm against the control on one metric, in words."""

    name: str
    metric: MetricResult
    effect: Effect
    control_value: str
    arm_value: str
    change: str
    interval: str
    p: str
    reading: Reading
    reason: str | None
    measured: bool


def compare_arm(report: Report, name: str, arm: str, *, limited: bool = False) -> ComparedArm:
    """A row of the table of all users so far: plain, or with extreme users `limited`."""
    metric = report.metrics[name]
    effect = (limited_effect if limited else effect_of)(metric, arm)
    control, treated = (value_of(metric, one, limited=limited) for one in (report.control, arm))
    change, ends = units.change(report, metric, effect)
    # The column's title promises an adjusted p.
    p = effect.p if effect.p_adjusted is None and not limited else effect.p_adjusted
    return ComparedArm(
        name=name,
        metric=metric,
        effect=effect,
        control_value=units.amount(report, metric, control.mean),
        arm_value=units.amount(report, metric, treated.mean),
        change=change,
        interval=ends,
        p=numbers.p_value(p),
        reading=reading(report, metric, arm, effect),
        reason=treated.reason or control.reason or effect.reason,
        measured=treated.mean is not None,
    )


def by_arm(report: Report, *, family: str | None = None) -> list[str]:
    """The metrics that may be shown by arm: the primary one, the guardrails, then the others."""
    return [n for n, metric in _in_order(report) if metric.arms and family in (None, metric.family)]


def _in_order(report: Report) -> list[tuple[str, MetricResult]]:
    rank = {"primary": 0, "guardrail": 1}
    return sorted(report.metrics.items(), key=lambda named: rank.get(named[1].role, 2))


def pooled(report: Report) -> list[tuple[str, MetricResult, str]]:
    """Name, metric and value of each metric that a blind report shows over all arms."""
    return [
        (name, metric, units.amount(report, metric, metric.pooled.mean))
        for name, metric in _in_order(report)
        if metric.pooled
    ]


def reasons(missing: Iterable[tuple[str, str | None]]) -> list[str]:
    """Why values are missing: a sentence for each reason, naming all that share it."""
    names = defaultdict(list)
    for name, reason in missing:
        if reason:
            names[reason].append(name)
    return [f"{listed(some, most=50)}: {sentence(reason)}" for reason, some in names.items()]


def lift_bars(rows: Sequence[tuple[Estimate, Reading]]) -> list[Markup]:
    """A bar for each lift, on one scale."""
    spans = [
        IntervalBar(
            f"{units.lift(effect.lift)}, {numbers.interval(effect.lift_ci, units.lift)}",
            effect.lift,
            effect.lift_ci,
            read.tone,
        )
        for effect, read in rows
    ]
    values = [value for span in spans for value in span.values]
    tame = [value for value in values if abs(value) <= _WILD_LIFT]
    # Bars that all run off the scale would say nothing.
    shown = [0.0, *(tame if 2 * len(tame) > len(values) else values)]
    spare = (max(shown) - min(shown)) * 0.08
    bars = interval_bars(spans, Axis("", limits=(min(shown) - spare, max(shown) + spare)))
    return [bar if span.values else Markup() for bar, span in zip(bars, spans, strict=True)]


def metric_cell(name: str, metric: MetricResult) -> Cell:
    """A metric's name and meaning, and whether it was added after the start."""
    if not metric.added:
        return Cell(name, metric.about, brief=name)
    about = f"{sentence(metric.about)} Added after the start, on {numbers.day(metric.added)}."
    return Cell(name, about.strip(), brief=f"{name} (added)")


def comparison_table(
    report: Report,
    arm: str,
    names: Sequence[str],
    read: Callable[[ComparedArm], Reading] = lambda row: row.reading,
) -> list[Block]:
    """Metrics of one arm against the control, with the reason for each gap."""
    wanted = [(metric_cell(name, report.metrics[name]), name, arm) for name in names]
    return compared_table(report, ("Metric", arm), wanted, read)


def compared_table(
    report: Report,
    titles: tuple[str, str],
    wanted: Sequence[tuple[Cell, str, str]],
    read: Callable[[ComparedArm], Reading] = lambda row: row.reading,
) -> list[Block]:
    """A row for each label, metric and arm. The titles are of the labels and the arm's values."""
    rows, gaps = [], []
    for label, name, arm in wanted:
        row = compare_arm(report, name, arm)
        gaps.append((label.brief or label.text, row.reason))
        if row.measured or not row.reason:
            rows.append((label, row))
            if row.metric.limited:
                limited = Cell(label.text, "limited", brief="  limited")
                rows.append((limited, compare_arm(report, name, arm, limited=True)))
    notes: list[Block] = [note(text) for text in reasons(gaps)]
    if not rows:
        return notes

    def value(text: str) -> Cell:
        return Cell(text, brief=text.removesuffix(" ms").removesuffix(f" {report.currency}"))

    bars = lift_bars([(row.effect, row.reading) for _, row in rows])
    cells = [
        [
            label,
            value(row.control_value),
            value(row.arm_value),
            Cell(row.change, row.interval if row.effect.diff_ci else ""),
            Cell(plot=bar),
            Cell(read(row).words, tone=read(row).tone, brief=read(row).brief),
            Cell(row.p, brief=row.p.replace(" ", "")),
        ]
        for (label, row), bar in zip(rows, bars, strict=True)
    ]
    first, arm, change = *titles, change_title(report)
    full = [
        first,
        shorten(report.control, 16),
        shorten(arm, 16),
        change,
        "",
        "Reading",
        "Adjusted p",
    ]
    brief = [first, "Control", "Arm", change, "", "", "p"]
    return [TableBlock(full, cells, (1, 2, 3, 6), brief), *notes]


def change_title(report: Report) -> str:
    """The title of a column of changes."""
    return f"Change ({units.level(report)} interval)"


def per_arm(
    report: Report, arms: Sequence[str], blocks_of: Callable[[str], Sequence[Block]]
) -> list[Block]:
    """Blocks for each arm, under its name where there are several."""
    if len(arms) == 1 and len(contenders(report)) <= 1:
        return list(blocks_of(arms[0]))
    groups = []
    for arm in ranked(report, arms):
        holdout = report.arms[arm].holdout
        title = f"{arm}{' (holdout)' if holdout else ''} against {report.control}"
        if blocks := blocks_of(arm):
            groups.append(Group(title, blocks, folded=holdout))
    if len(groups) <= FEW_ARMS:
        return [*groups]
    others = [replace(group, folded=True) for group in groups[1:]]
    return [groups[0], Group(f"The other {len(others)} arms", others, folded=True)]


def introduced(text: str, blocks: Sequence[Block]) -> list[Block]:
    """The blocks after a paragraph, or nothing if there are none."""
    return [Paragraph(text), *blocks] if blocks else []
