"""What each arm recommends."""

from collections import defaultdict

from armwise.model.experiment import Experiment
from armwise.queries.study import Tallied
from armwise.queries.variety import FOLDS
from armwise.results.items import ArmItems, Recommended, ShownItem

_MOST_ITEMS = 10


def recommended(users: Tallied, experiment: Experiment) -> Recommended | None:
    """Called after `users.variety`, whose counts it reads. An interleaved test has none."""
    if users.panel is None:
        return None
    (numbers, counts), names = users.panel, users.scope.arms
    control = names.index(experiment.control)
    given = {"item_counts": counts}
    with users.study.run.branch(given, arms=numbers, control=control, folds=FOLDS) as run:
        overlaps = sorted(run.rows("item_overlap"), key=lambda row: row["arm"])
        notable = run.rows("notable_items", most=_MOST_ITEMS)
    lists: dict[tuple[int, str], list[ShownItem]] = defaultdict(list)
    for row in notable:
        shown = ShownItem(
            item=row["item"], title=row["title"], share=row["own"], control_share=row["control"]
        )
        lists[row["arm"], row["list"]].append(shown)
    arms = {}
    for row in (row for row in overlaps if row["items"]):
        arm = row["arm"]
        compared = arm != control and row["overlap"] is not None
        arms[names[arm]] = ArmItems(
            distinct=row["items"],
            top=lists[arm, "top"],
            gained=lists[arm, "gained"],
            lost=lists[arm, "lost"],
            overlap=row["overlap"] if compared else None,
            overlap_by_chance=row["by_chance"] if compared else None,
        )
    return Recommended(arms=arms, measured_one_in=_one_in(users)) if arms else None


def _one_in(users: Tallied) -> int:
    if "item_sample" not in users.rows.wanted.items:
        return 1
    sample = users.study.run.engine.fetch(f"SELECT * FROM {users.study.run['item_sample']}")
    return int(sample["one_in"][0].as_py())
