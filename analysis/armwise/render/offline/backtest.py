"""What is said of a backtest."""

from collections.abc import Callable
from functools import partial

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.document import Document, Lead, unfolded
from armwise.render.offline.outline import READINGS, score
from armwise.render.offline.split import describe, folds_section
from armwise.render.outline.blocks import Block, Cell, Figure, Paragraph, Section, TableBlock, note
from armwise.render.plots import Axis, IntervalBar, interval_plot
from armwise.render.text import listed
from armwise.results.backtest import AgainstLive, Backtest, Entry, Score


def backtest_document(backtest: Backtest) -> Document:
    """The ranked table first, then how far to trust it."""
    sections = unfolded(
        _ranking(backtest),
        _live(backtest.live) if backtest.live else Section("live", "Against live"),
        _gains(backtest),
        _spread(backtest),
        _costs(backtest),
        folds_section(backtest.split),
    )
    return Document("Backtest", _headline(backtest), sections, [note(describe(backtest.split))])


def _headline(backtest: Backtest) -> Lead | None:
    metric, reference = backtest.metrics[0], backtest.reference
    name, best = next(iter(backtest.recommenders.items()))
    if best.scores[metric].value is None:
        return None
    if not any(entry.scores[metric].value for entry in backtest.recommenders.values()):
        return Lead(f"Every recommender scores 0 on {metric}: hide more data.", tone="warn")
    text = f"{name} leads on {metric}"
    if best.gain:
        relation = "and is better than" if best.gain.better else "but cannot be told from"
        text += f", {relation} {reference}"
    elif name == reference:
        entries = backtest.recommenders.items()
        close = [other for other, entry in entries if entry.gain and entry.gain.better is None]
        text += f", but cannot be told from {listed(close)}" if close else ""
    return Lead(f"{text}.")


def _by_metric(backtest: Backtest, show: Callable[[Score], float | None]) -> TableBlock:
    rows = [
        [Cell(name), *(Cell(score(show(own))) for own in entry.scores.values())]
        for name, entry in backtest.recommenders.items()
    ]
    return TableBlock(["Recommender", *backtest.metrics], rows, range(1, len(backtest.metrics) + 1))


def _ranking(backtest: Backtest) -> Section:
    blocks: list[Block] = [_by_metric(backtest, lambda own: own.value)]
    blocks += [Paragraph(warning, tone="warn") for warning in backtest.warnings]
    if backtest.lists:
        liked = backtest.liked
        relevant = "item" if liked is None else f"rating of {numbers.exact(liked)} or more"
        text = (
            f"Over {plural(backtest.lists, 'list')}, one for each user and fold with a hidden "
            f"{relevant}; {numbers.count(backtest.cold_lists)} are for cold users."
        )
        blocks.append(note(text))
    lacking: dict[str, dict[str, None]] = {}
    for name, entry in backtest.recommenders.items():
        for own in entry.scores.values():
            if own.reason:
                lacking.setdefault(own.reason, {})[name] = None
    blocks += [note(f"For {listed(list(names))}, {reason}.") for reason, names in lacking.items()]
    return Section("ranking", "Recommenders, best first", blocks)


def _gains(backtest: Backtest) -> Section:
    title = f"{backtest.metrics[0]} against {backtest.reference}"
    signed = partial(score, signed=True)
    rows, spans = [], []
    for name, entry in backtest.recommenders.items():
        if gain := entry.gain:
            word, tone = READINGS[gain.better]
            texts = signed(gain.diff), numbers.interval(gain.diff_ci, signed)
            p = numbers.p_value(gain.p_adjusted)
            rows.append([*map(Cell, (name, *texts, p)), Cell(word, tone=tone)])
            spans.append(IntervalBar(name, gain.diff, gain.diff_ci, tone))
    if not rows:
        return Section("gains", title)
    plot = interval_plot(title, spans, Axis(f"Difference in {backtest.metrics[0]}", numbers.exact))
    blocks: list[Block] = [
        TableBlock(["Recommender", "Difference", "95% interval", "p", "Reading"], rows, (1, 2, 3)),
        note("Paired by user. p is corrected for the number of recommenders (Holm)."),
        Figure(plot, "Each bar is a 95% bootstrap interval."),
    ]
    return Section("gains", title, blocks)


def _spread(backtest: Backtest) -> Section:
    blocks = [_by_metric(backtest, lambda own: own.sd)] if len(backtest.split.folds) > 1 else []
    return Section("spread", "Standard deviation between the folds", blocks)


def _costs(backtest: Backtest) -> Section:
    rows = [
        [
            Cell(name),
            Cell(f"{entry.train_seconds:.3f}"),
            Cell(numbers.number(entry.ms_per_list)),
            Cell(numbers.count(entry.distinct_items)),
        ]
        for name, entry in backtest.recommenders.items()
    ]
    table = TableBlock(
        ["Recommender", "Training, s", "ms a list", "Distinct items"], rows, (1, 2, 3)
    )
    remarks = [
        note(f"{name}: {'; '.join(said)}.")
        for name, entry in backtest.recommenders.items()
        if (said := _remarks(entry))
    ]
    return Section("costs", "Time and reach", [table, *remarks])


def _remarks(entry: Entry) -> list[str]:
    counted = {
        "had no list for a cold user, who got the bestsellers": entry.fallbacks,
        "had no list for a known user, which scores 0": entry.empty_lists,
        "offered training items, which were taken out": entry.filtered_lists,
    }
    remarks = [f"{plural(times, 'time')} it {what}" for what, times in counted.items() if times]
    if entry.predicted is not None and entry.predicted < 1:
        share = numbers.percent(entry.predicted)
        remarks.append(f"it predicted {share} of the ratings, and the training mean fills the rest")
    return remarks


def _live(live: AgainstLive) -> Section:
    lift = partial(numbers.percent, signed=True)
    rows = [
        [
            Cell(f"offline {metric}"),
            *(Cell(lift(arm.offline_lift[metric])) for arm in live.arms.values()),
            Cell(live.picks.get(metric) or numbers.MISSING),
        ]
        for metric in live.scores
    ]
    if not live.blind:
        lifts = (Cell(lift(arm.live_lift)) for arm in live.arms.values())
        ends = (Cell(numbers.interval(arm.live_lift_ci, lift)) for arm in live.arms.values())
        rows.append([Cell(f"live {live.primary}"), *lifts, Cell(live.winner or numbers.MISSING)])
        rows.append([Cell("its interval"), *ends, Cell()])
    titles = [f"Lift over {live.control}", *live.arms, "Picks"]
    table = TableBlock(titles, rows, range(1, len(live.arms) + 1))
    return Section("live", f"Against live: {live.experiment}", [table, Paragraph(_agreement(live))])


def _agreement(live: AgainstLive) -> str:
    if live.blind:
        return "The experiment is blind, so its live result is not shown."
    if live.winner is None:
        return f"The live verdict is `{live.verdict}`, which names no winner."
    right = sum(pick == live.winner for pick in live.picks.values())
    of_all = plural(len(live.picks), "offline metric")
    return f"{right} of {of_all} picked the live winner, {live.winner}."
