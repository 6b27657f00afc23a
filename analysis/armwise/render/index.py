"""The front page of the weekly folder."""

from collections.abc import Mapping, Sequence

from armwise.files.names import plural
from armwise.offline.backtesting.track_record import live_winner
from armwise.render import numbers
from armwise.render.outline.blocks import Block, Paragraph, note
from armwise.render.outline.comparisons import by_arm
from armwise.render.outline.overview import experiments_table, forecast_note, track_record_section
from armwise.render.outline.shipped import programme_blocks
from armwise.render.pages import render_template
from armwise.render.text import sentence
from armwise.results.backtest import MetricRecord, TrackRecord
from armwise.results.report import MetricResult, Report


def index_page(
    reports: Sequence[Report],
    stems: Mapping[str, str],
    failures: Mapping[str, str],
    backtests: TrackRecord | None,
    earlier: Sequence[Report] = (),
) -> str:
    """Every experiment's verdict, with links to its files, which `stems` names by key."""
    blocks: list[Block] = [
        Paragraph(f"No report for {key}: {sentence(cause)}", "bad")
        for key, cause in failures.items()
    ]
    blocks += programme_blocks([*reports, *earlier])
    if reports:
        links = {key: f"{stem}.html" for key, stem in stems.items()}
        blocks.append(experiments_table(reports, links))
        if shrunk := forecast_note(reports):
            blocks.append(note(shrunk))
    elif not (failures or earlier):
        blocks.append(
            Paragraph(
                "There are no experiments yet. `armwise experiment apply` adds one.", coded=True
            )
        )
    context = plural(len(reports) + len(failures), "experiment")
    if reports:
        context += f", as of {numbers.moment(min(report.as_of for report in reports))}"
    return render_template(
        "index.html",
        context=context,
        blocks=blocks,
        record=track_record_section(logged_track_record(reports), backtests),
        stems={report.experiment: stems[report.experiment] for report in reports},
    )


def logged_track_record(reports: Sequence[Report]) -> TrackRecord:
    """How often each of the reports' own offline metrics was best for the arm that won."""
    hits: dict[str, dict[str, bool]] = {}
    decided, undecided = [], []
    for report in reports:
        winner = live_winner(report)
        # A holdout has no lists, so no offline metric could have picked it.
        if winner is None or report.arms[winner].holdout:
            undecided.append(report.experiment)
            continue
        decided.append(report.experiment)
        for name in by_arm(report, family="offline"):
            scores = _scores(report.metrics[name])
            if winner in scores and len(scores) > 1:
                own = scores.pop(winner)
                hits.setdefault(name, {})[report.experiment] = own > max(scores.values())
    records = [
        MetricRecord(
            metric=name,
            picked=sum(found.values()),
            experiments=len(found),
            missed=[key for key, hit in found.items() if not hit],
        )
        for name, found in hits.items()
    ]
    records.sort(key=lambda record: -record.picked / record.experiments)
    return TrackRecord(metrics=records, decided=decided, undecided=undecided)


def _scores(metric: MetricResult) -> dict[str, float]:
    """Each arm's value, signed so that higher is better."""
    sign = 1 if metric.better == "higher" else -1
    return {arm: sign * v.mean for arm, v in (metric.arms or {}).items() if v.mean is not None}
