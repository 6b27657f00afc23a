"""An evaluation as a document, and as a folder with a page."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from armwise.files.names import plural
from armwise.files.spreadsheet import write_csv
from armwise.offline.scoring.results import Evaluation
from armwise.render.document import Document, unfolded
from armwise.render.offline import figures, outline
from armwise.render.offline.files import write_page
from armwise.render.outline.blocks import Columns, Section, note
from armwise.render.printers.terminal import print_document

_TITLES = {"rank": "Ranked lists", "predict": "Predicted ratings"}


def evaluation_document(evaluation: Evaluation, *, per_user: bool = False) -> Document:
    """The finding, the scores, the tests and the plots."""
    comparisons = outline.comparisons_section(evaluation)
    tests = outline.lead_comparisons(evaluation)
    if len(tests) > 1:
        comparisons = replace(comparisons, blocks=[figures.overview(tests), *comparisons.blocks])
    by_user, curves = figures.user_plots(evaluation, tests), figures.curve_plots(evaluation)
    sections = unfolded(
        outline.scores_section(evaluation),
        outline.coverage_section(evaluation),
        comparisons,
        Section("user-plots", "User by user", [Columns(by_user)] if by_user else []),
        Section("curves", "Curves", [Columns(curves)] if curves else []),
        outline.confusion_section(evaluation),
        *([outline.users_section(evaluation)] if per_user else []),
        outline.glossary_section(evaluation),
    )
    title = f"{_TITLES[evaluation.kind]}: {plural(len(evaluation.runs), 'run')}"
    about = [note(outline.context(evaluation))]
    return Document(title, outline.headline(evaluation), sections, about)


def print_evaluation(
    evaluation: Evaluation, console: Console | None = None, *, per_user: bool = False
) -> None:
    """Print all but the plots."""
    print_document(evaluation_document(evaluation, per_user=per_user), console)


def write_evaluation(evaluation: Evaluation, folder: Path) -> Path:
    """Write the page, the JSON and each user's values, and give the page's path."""
    page = folder / f"{evaluation.kind}.html"
    write_page(evaluation_document(evaluation), evaluation.as_json(), page)
    by_user = evaluation.per_user.table().to_pydict()
    rows = zip(*by_user.values(), strict=True)
    write_csv(folder / f"{evaluation.kind}-by-user.csv", list(by_user), rows)
    return page
