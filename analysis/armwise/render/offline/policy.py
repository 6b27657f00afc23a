"""What is said of off-policy estimates."""

from functools import partial

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.document import Document, Lead, unfolded
from armwise.render.offline.outline import READINGS
from armwise.render.outline.blocks import Block, Cell, Figure, Paragraph, Section, TableBlock, note
from armwise.render.plots import Axis, IntervalBar, Tone, interval_plot
from armwise.results.policy import PolicyReport, RewardEstimate

_PHRASES = {"better": "would earn more than", "worse": "would earn less than"}


def policy_document(report: PolicyReport) -> Document:
    """Each policy against what was live, then its estimates and the weights behind them."""
    units = f", over {plural(report.units, report.unit)}" if report.unit != "row" else ""
    context = (
        f"{report.source}: {plural(report.rows, 'item')} shown{units}. "
        f"Values are the mean `{report.reward}` per item shown."
    )
    sections = unfolded(_estimates(report), _gains(report), _weights(report))
    return Document("What a policy would have earned", _headline(report), sections, [note(context)])


def _reading(gain: RewardEstimate) -> tuple[str, Tone]:
    low, high = gain.interval
    return READINGS[None if low <= 0 <= high else low > 0]


def _headline(report: PolicyReport) -> Lead | None:
    said = [
        f"{name} {_PHRASES.get(_reading(value.gain)[0], 'cannot be told from')} {report.reference}"
        for name, value in report.policies.items()
        if value.gain
    ]
    return Lead(f"On this log, {'; '.join(said)}.") if said else None


def _estimates(report: PolicyReport) -> Section:
    rows, spans = [], []
    for name, value in report.policies.items():
        named = {"doubly robust": value.dr, "self-normalised": value.snips, "IPS": value.ips}
        if value.weights and value.weights.max == 1 == value.weights.mean:
            named = {"plain mean": value.ips}
        for place, (estimator, found) in enumerate(named.items()):
            if found:
                texts = numbers.number(found.value), numbers.interval(found.interval)
                rows.append([*map(Cell, ("" if place else name, estimator, *texts))])
        if value.dr:
            spans.append(IntervalBar(name, value.dr.value, value.dr.interval))
    level = numbers.exact_percent(1 - report.alpha)
    title = f"Mean {report.reward} per item shown"
    blocks: list[Block] = [
        TableBlock(["Policy", "Estimator", "Value", f"{level} interval"], rows, (2, 3)),
        *(
            Paragraph(f"The log cannot judge {name}: {value.reason}.", tone="warn")
            for name, value in report.policies.items()
            if value.reason
        ),
        *map(note, report.notes),
        Figure(interval_plot(title, spans, Axis(title, numbers.exact)), "Doubly robust estimates."),
    ]
    return Section("estimates", "Estimates", blocks)


def _gains(report: PolicyReport) -> Section:
    signed = partial(numbers.number, signed=True)
    rows = []
    for name, value in report.policies.items():
        if gain := value.gain:
            word, tone = _reading(gain)
            texts = name, signed(gain.value), numbers.interval(gain.interval, signed)
            rows.append([*map(Cell, texts), Cell(word, tone=tone)])
    level = numbers.exact_percent(1 - report.alpha)
    blocks: list[Block] = [
        TableBlock(["Policy", "Difference", "Interval", "Reading"], rows, (1, 2)),
        note(f"Doubly robust. These intervals hold all at once, {level} of the time."),
    ]
    return Section("gains", f"Against {report.reference}", blocks if rows else [])


def _weights(report: PolicyReport) -> Section:
    rows = [
        [*map(Cell, (name, numbers.count(own.ess), *map(numbers.number, (own.mean, own.max))))]
        for name, value in report.policies.items()
        if (own := value.weights)
    ]
    table = TableBlock(
        ["Policy", "Effective sample size", "Mean weight", "Largest"], rows, (1, 2, 3)
    )
    about = "The effective sample size is how many rows of a policy's own log this one is worth."
    return Section("weights", "Weights", [table, note(about)])
