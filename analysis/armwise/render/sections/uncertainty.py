"""Statistical beside systematic error."""

from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import (
    Block,
    Cell,
    Fact,
    Facts,
    Figure,
    Paragraph,
    Section,
    TableBlock,
)
from armwise.render.outline.comparisons import introduced, lift_bars, per_arm
from armwise.render.outline.readings import Reading, arm_look, contenders, limited_effect
from armwise.render.plots import Axis, Series, line_plot
from armwise.results.effects import Estimate
from armwise.results.report import MetricResult, Report, Uncertainty

ORDER = 300


def section(report: Report) -> Section:
    shown = not report.blind and report.primary in report.metrics
    arms = [arm for arm in contenders(report) if shown and arm in report.uncertainty]
    intro = (
        "Statistical error is chance, and shrinks with more users. Systematic error is how far the "
        "answer moves when it is analysed in another defensible way, and more users need not help."
    )
    blocks = per_arm(report, arms, lambda arm: _errors(report, arm))
    return Section(
        "uncertainty", "Statistical and systematic error", introduced(intro, blocks), brief=()
    )


def _errors(report: Report, arm: str) -> list[Block]:
    errors, primary = report.uncertainty[arm], report.metrics[report.primary]

    def plus_minus(size: float) -> str:
        return f"± {units.difference(report, primary, size, signed=False)}"

    unit = "pp is percentage points" if primary.unit == "share" else ""
    facts = [
        Fact(
            f"Difference in {report.primary}", units.difference(report, primary, errors.diff), unit
        ),
        Fact("Statistical error", plus_minus(errors.statistical), "one standard error"),
    ]
    blocks: list[Block] = [Facts(facts)]
    if errors.systematic is not None:
        facts.append(
            Fact(
                "Systematic error",
                plus_minus(errors.systematic),
                "the furthest that a choice below moves it",
            )
        )
        if errors.systematic > errors.statistical:
            larger = "The way of analysing matters more than chance here: see which choice below."
            blocks.append(Paragraph(larger))
    if errors.variations:
        blocks.append(_variations(report, primary, arm, errors))
    return [*blocks, _likelihood(report, primary, arm, errors)]


def _variations(report: Report, primary: MetricResult, arm: str, errors: Uncertainty) -> TableBlock:
    choices: dict[str, Estimate] = {"As reported": limited_effect(primary, arm)}
    choices |= {v.choice[:1].upper() + v.choice[1:]: v.estimate for v in errors.variations}
    # Lifts, as half the window halves a sum without changing the answer.
    bars = lift_bars([(estimate, Reading("")) for estimate in choices.values()])
    rows = [
        [Cell(choice), *map(Cell, units.change(report, primary, estimate)), Cell(plot=bar)]
        for (choice, estimate), bar in zip(choices.items(), bars, strict=True)
    ]
    return TableBlock(["Analysis", "Change", f"{units.level(report)} interval", ""], rows, (1, 2))


def _likelihood(report: Report, primary: MetricResult, arm: str, errors: Uncertainty) -> Figure:
    curve = errors.likelihood
    points = list(zip(curve.diffs, curve.relative, strict=True))
    series = Series("", points, [(x, 0, y) for x, y in points], look=arm_look(report, arm))
    x = units.change_axis(report, primary, relative=False)
    y = Axis("Likelihood, relative to the best fit", limits=(0, 1.05))
    digits = curve.log10_ratio
    ratio = "over a million" if digits > 6 else numbers.exact(float(f"{10**digits:.2g}"))
    said = (
        f"The data is {ratio} times as likely under the best-fitting difference as under no "
        "difference. That weighs the evidence and is not a verdict."
    )
    caption = f"How well each true difference would explain the data. {said}"
    return Figure(line_plot("Likelihood of each difference", [series], x, y), caption, [said])
