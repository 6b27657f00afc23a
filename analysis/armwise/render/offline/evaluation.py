"""An evaluation in a terminal, and as a folder with a page."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from armwise.files.names import plural
from armwise.files.spreadsheet import write_csv
from armwise.offline.scoring.results import Evaluation
from armwise.render.offline import figures, outline
from armwise.render.offline.sheet import Sheet, print_sheet, write_sheet
from armwise.render.outline.blocks import Section

_TITLES = {"rank": "Ranked lists", "predict": "Predicted ratings"}


def print_evaluation(
    evaluation: Evaluation, console: Console | None = None, *, per_user: bool = False
) -> None:
    """Print the finding, the scores and the tests."""
    sections = [outline.confusion_section(evaluation), outline.comparisons_section(evaluation)]
    if per_user:
        sections.append(outline.users_section(evaluation))
    print_sheet(_sheet(evaluation, sections), console)


def write_evaluation(evaluation: Evaluation, folder: Path) -> Path:
    """Write the page, the JSON and each user's values, and give the page's path."""
    comparisons = outline.comparisons_section(evaluation)
    tests = outline.lead_comparisons(evaluation)
    if len(tests) > 1:
        comparisons = replace(comparisons, blocks=[figures.overview(tests), *comparisons.blocks])
    sections = [
        comparisons,
        Section("user-plots", "User by user", figures.user_plots(evaluation, tests)),
        Section("curves", "Curves", figures.curve_plots(evaluation)),
        outline.confusion_section(evaluation),
        outline.glossary_section(evaluation),
    ]
    page = folder / f"{evaluation.kind}.html"
    write_sheet(_sheet(evaluation, sections), evaluation.as_json(), page)
    by_user = evaluation.per_user.table().to_pydict()
    rows = zip(*by_user.values(), strict=True)
    write_csv(folder / f"{evaluation.kind}-by-user.csv", list(by_user), rows)
    return page


def _sheet(evaluation: Evaluation, more: list[Section]) -> Sheet:
    return Sheet(
        title=f"{_TITLES[evaluation.kind]}: {plural(len(evaluation.runs), 'run')}",
        context=outline.context(evaluation),
        headline=outline.headline(evaluation),
        sections=[outline.scores_section(evaluation), outline.coverage_section(evaluation), *more],
    )
