"""docs/metrics.md says what the code does."""

import re
import tomllib

from armwise.metrics.catalogue import INTERLEAVING, catalogue
from tests.support.docs import code_block
from tests.support.logs import event, exposure, means, report_of
from tests.support.needs import ROOT


def test_it_lists_the_catalogue_and_nothing_else():
    text = (ROOT / "docs/metrics.md").read_text()
    section = text[text.index("## The catalogue") : text.index("## Your own metrics")]
    rows = [line.split(" | ")[0] for line in section.splitlines() if line.startswith("| `")]
    listed = {name.replace("@K", "@10") for row in rows for name in re.findall("`(.+?)`", row)}
    declared = {metric.name for metric in (*catalogue(10, weeks=2), *INTERLEAVING)}
    assert listed == declared | {"conversion:GOAL"}


def test_its_own_metrics_run():
    plays = [("film", 90), ("series", 0.5), ("trailer", 2), ("trailer", 3)]
    events = [exposure("ann", "a")] + [
        event("action", "ann", 1, name="play", properties={"format": format, "minutes": minutes})
        for format, minutes in plays
    ]
    made = report_of(events, **tomllib.loads(code_block("docs/metrics.md", "toml", "skip_rate")))
    assert (means(made, "minutes")[0], means(made, "skip_rate")[0]) == (90.5, 1 / 4)
