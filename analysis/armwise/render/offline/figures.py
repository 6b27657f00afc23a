"""The plots of an evaluation."""

from collections.abc import Callable

from armwise.files.names import plural
from armwise.offline.scoring.results import Comparison, Curves, Evaluation
from armwise.render import numbers
from armwise.render.offline import outline
from armwise.render.outline.blocks import Block, Figure, Group
from armwise.render.plots import Axis, IntervalBar, Series, bar_plot, interval_plot, line_plot

# More would bury the page. The CSV has every user's values.
_MOST_USER_PLOTS = 12


def overview(tests: list[Comparison]) -> Figure:
    baselines = {one.baseline for one in tests}
    spans = [
        IntervalBar(
            one.run if len(baselines) == 1 else f"{one.run} against {one.baseline}",
            one.diff,
            one.diff_ci,
            outline.reading(one)[1],
        )
        for one in tests
    ]
    title = f"Change in {tests[0].metric}"
    if len(baselines) == 1:
        title += f" from {tests[0].baseline}"
    caption = "Each bar is a 95% interval, not corrected for the number of runs."
    return Figure(interval_plot(title, spans, Axis(title, numbers.exact)), caption)


def user_plots(evaluation: Evaluation, tests: list[Comparison]) -> list[Block]:
    values = evaluation.per_user.values
    plots: list[Block] = []
    for one in tests[:_MOST_USER_PLOTS]:
        both = zip(values[one.run][one.metric], values[one.baseline][one.metric], strict=True)
        differences = sorted((a - b for a, b in both if a is not None and b is not None))[::-1]
        if not differences:
            continue
        title = f"{one.run} less {one.baseline}"
        axis = Axis(f"Difference in {one.metric}", numbers.exact)
        plot = bar_plot(title, differences, f"{plural(len(differences), 'user')}, sorted", axis)
        side = "above" if evaluation.metrics[one.metric].better == "higher" else "below"
        caption = f"{one.run} serves the users {side} zero better."
        if one.on == "filled":
            caption += " Each run is scored here on the ratings that it predicted."
        plots.append(Group(title, [Figure(plot, caption)]))
    return plots


def curve_plots(evaluation: Evaluation) -> list[Block]:
    def series(points: Callable[[Curves], list[tuple[float, float]]]) -> list[Series]:
        return [
            Series(run, points(curves), look=look)
            for look, (run, curves) in enumerate(evaluation.curves.items())
            if points(curves)
        ]

    lists = evaluation.kind == "rank"
    limits = None if lists else (0.0, 1.0)
    moving = (
        "Each point is one cut-off, averaged over users."
        if lists
        else "Each point is one threshold on the predictions."
    )
    plots: list[Block] = []
    if drawn := series(lambda curves: curves.precision_recall):
        title = "Precision against recall"
        x, y = Axis("Recall", numbers.exact, limits), Axis("Precision", numbers.exact, limits)
        figure = Figure(line_plot(title, drawn, x, y), f"{moving} Higher is better.")
        plots.append(Group(title, [figure]))
    if drawn := series(lambda curves: curves.roc):
        if not lists:
            drawn.append(Series("chance", [(0, 0), (1, 1)], reference=True))
        x = Axis("False positive rate", numbers.exact, limits)
        y = Axis("True positive rate", numbers.exact, limits)
        caption = f"{moving} Higher is better." + " Unjudged results count for neither." * lists
        plots.append(Group("ROC curve", [Figure(line_plot("ROC curve", drawn, x, y), caption)]))
    return plots
