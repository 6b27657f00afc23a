"""What is said of a split."""

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.document import Document, unfolded
from armwise.render.outline.blocks import Cell, Section, TableBlock, note
from armwise.results.backtest import SplitSummary


def split_document(split: SplitSummary) -> Document:
    """The data and the size of each fold."""
    return Document("Split", None, unfolded(folds_section(split)), [note(describe(split))])


def describe(split: SplitSummary) -> str:
    """The data, and what is hidden."""
    sizes = f"{plural(split.rows, 'row')}, {plural(split.users, 'user')}"
    folds = f", in {len(split.folds)} folds" if len(split.folds) > 1 and split.by != "kfold" else ""
    return f"{split.source}: {sizes}, {plural(split.items, 'item')}. Hidden: {split.about}{folds}."


def folds_section(split: SplitSummary) -> Section:
    """A row for each fold."""
    titles = ["Fold", "Training rows", "Hidden rows", "Their users", "Cold users"]
    by_time = split.by == "time"
    rows = []
    for number, fold in enumerate(split.folds, 1):
        counts = fold.train_rows, fold.test_rows, fold.test_users, fold.cold_users
        texts = [str(number), *map(numbers.count, counts)]
        rows.append([*map(Cell, texts + [numbers.moment(fold.first_hidden)] * by_time)])
    table = TableBlock(titles + ["Hidden from"] * by_time, rows, numeric=range(1, 5))
    notes = ["Cold users have no row in training.", *split.notes]
    return Section("split", "The split", [table, *map(note, notes)])
