import csv
import json
import re
import shlex

import pytest

from armwise.errors import InputError
from armwise.offline.scoring.names import PREDICT_METRICS, RANK_METRICS
from tests.offline.commands import run, run_json
from tests.offline.scoring.tables import write
from tests.support.browser import PHONE_WIDTH, browser, open_page, overflow  # noqa: F401
from tests.support.cli import armwise
from tests.support.docs import code_block
from tests.support.needs import ROOT

PAGE = "docs/offline-measures.md"
HOSTILE = "<b>[red]\x1b[2J"


@pytest.fixture
def files(tmp_path):
    """Ratings by 30 users, a run that knows them and, under a hostile name, one that errs."""
    rows = [(f"=u{u}", i, 1 + (u * u + i) % 5) for u in range(30) for i in range(6)]

    def save(name, column, value):
        lines = "".join(f"{user},{item},{value(item, stars)}\n" for user, item, stars in rows)
        return write(tmp_path, name, f"user,item,{column}\n{lines}")

    return [
        save("truth", "rating", lambda _, stars: stars),
        save("good", "score", lambda _, stars: stars),
        save(HOSTILE, "score", lambda item, _: item),
    ]


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for program, *words in map(shlex.split, code_block(PAGE, "sh", "printf").splitlines()):
        if program == "printf":
            write(tmp_path, words[-1], words[0].replace("\\n", "\n"))
        else:
            run(*words[1:])
    exec(code_block(PAGE, "python", "offline.rank"))
    assert (tmp_path / "report" / "rank.html").exists()
    assert len((tmp_path / "sheet.csv").read_text().splitlines()) == 1 + 6


def test_the_manual_names_every_metric():
    named = set(re.findall(r"`(\w+)`", (ROOT / PAGE).read_text()))
    assert RANK_METRICS.keys() | PREDICT_METRICS.keys() <= named


def test_json_has_each_run_under_its_base_name(files):
    printed = run_json("rank", *files, "-m", "MRR,ndcg@3", "--per-user")
    assert printed["runs"]["good"] == {"mrr": 1, "ndcg@3": 1}
    assert printed["per_user"]["good"]["=u0"] == {"mrr": 1, "ndcg@3": 1}
    assert [one["better"] for one in printed["comparisons"]] == ["good", "good"]


@pytest.mark.parametrize("columns", [50, 80])
def test_the_terminal_leads_with_the_finding_and_cuts_no_number(files, columns):
    printed = run("predict", *files, "-m", "rmse", columns=columns)
    result = run_json("predict", *files, "-m", "rmse")
    assert printed.startswith("On rmse, <b>[red]\\x1b[2J is worse than good.")
    assert "\x1b" not in printed
    assert max(map(len, printed.splitlines())) <= columns
    [one] = result["comparisons"]
    for text in (f"+{one['diff']:.4f}", "{:.4f} to {:.4f}".format(*one["diff_ci"]), "0/0/30"):
        assert text in printed


@pytest.mark.parametrize("command", ["rank", "predict"])
def test_the_page_stands_alone_with_its_plots(browser, files, tmp_path, command):  # noqa: F811
    out = tmp_path / "out"
    run(command, *files, "--out", out)
    page = open_page(browser, out / f"{command}.html", PHONE_WIDTH)
    assert (len(page.requested), page.problems, overflow(page)) == (1, [], 0)
    assert page.locator("#curves figure").count() == 2
    assert page.locator("#user-plots figure").count() == 1
    assert "<b>[red]" in page.inner_text("#verdict")
    assert not page.locator("b").count()
    assert json.loads((out / f"{command}.json").read_text())["users"] == 30
    with (out / f"{command}-by-user.csv").open(encoding="utf-8-sig") as lines:
        assert [row["user"] for row in csv.DictReader(lines)].count("'=u0") == 2


@pytest.mark.parametrize("command", ["rank", "pool"])
def test_an_unwritable_output_is_named(files, command):
    inputs = files[1:] if command == "pool" else files
    with pytest.raises(InputError, match="cannot write"):
        run(command, *inputs, "--out", files[0] / "under-a-file")


def test_swapped_files_exit_with_one_line(tmp_path):
    judged, ranked = write(tmp_path, "a", "1 0 a 1\n"), write(tmp_path, "b", "1 Q0 a 1 0.5 x\n")
    done = armwise("offline", "rank", ranked, judged, "--json", expect=2)
    assert done.stdout == ""
    [line] = done.stderr.strip().splitlines()
    assert "the truth comes first" in line
