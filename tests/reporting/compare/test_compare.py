import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tea_tasting as tt
from typer.testing import CliRunner

from armwise.errors import InputError
from armwise.reporting.compare import compare
from armwise_service.cli.main import app
from tests.reporting.compare.tables import judge, means
from tests.support.docs import code_block

CLEAN = "user,arm,spend\n1,a,0\n2,a,4\n3,a,2\n4,b,3\n5,b,9\n"


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_clean_table_fails_no_check():
    report = judge(CLEAN)
    assert means(report) == {"a": (3, 2), "b": (2, 6)}
    assert [name for name, check in report.checks.items() if check.ok is False] == []


@pytest.mark.parametrize(
    ("row", "check", "named"),
    [
        ("6,,50", "rows_without_arm", "t.csv, line 7"),
        ("6,NULL,50", "rows_without_arm", "line 7 ('NULL')"),
        ("id,group,EUR", "rows_without_arm", "line 7 ('group')"),
        ("5,Total,18", "rows_without_arm", "line 7 ('Total')"),
        ("6,#N/A,50", "rows_without_arm", "line 7 ('#N/A')"),
        ("Exported on Monday", "rows_without_arm", "line 7"),
        ("6,b,", "blank_cells", "line 7"),
        ("6,b,n/a", "blank_cells", "line 7"),
        ("6,b,#DIV/0!", "junk_cells", "line 7: `spend` is '#DIV/0!'"),
        ("6,b,1e300", "junk_cells", "line 7"),
        ("6,b,1,200", "unreadable_rows", "line 7: 4 cells"),
    ],
)
def test_a_bad_row_is_counted_and_named_and_moves_nothing(row, check, named):
    report = judge(f"{CLEAN}{row}\n")
    assert means(report) == means(judge(CLEAN))
    assert (report.checks[check].ok, report.checks[check].count) == (False, 1)
    assert named in report.checks[check].detail


def test_spellings_of_one_arm_are_joined_and_named():
    report = judge(CLEAN + "6,B.,6\n", control="A")
    assert means(report) == {"a": (3, 2), "b": (3, 6)}
    assert "'B.' is taken as 'b'" in report.checks["arm_names"].detail


def test_arms_that_differ_by_a_sign_stay_apart():
    assert list(judge("arm,spend\na,1\na,2\n5%,2\n-5%,3\n").arms) == ["a", "-5%", "5%"]


def test_a_users_rows_are_summed_in_the_arm_of_their_earliest():
    rows = ["1,b,5,9", "1,a,1,8", "2,a,,7", "3,b,2,7", "3,b,,8", ",b,9,7", *["undefined,a,9,7"] * 2]
    report = judge("\n".join(["user,arm,spend,time", *rows]), user="user")
    assert means(report) == {"a": (2, 3), "b": (1, 2)}
    assert "'1' in t.csv, line 2" in report.checks["two_arms"].detail
    assert report.checks["rows_without_user"].count == 3


def test_rows_are_not_silently_taken_for_users():
    check = judge(CLEAN + "1,b,5\n").checks["repeated_users"]
    assert "'1' again in t.csv, line 7, in another arm" in check.detail
    with pytest.raises(InputError, match="add --user 'user'"):
        judge(CLEAN + "1,a,5\n" * 11)


def test_many_blanks_and_no_zero_need_a_choice():
    table = "arm,spend\n" + "a,\na,2\nb,\nb,4\n" * 10
    with pytest.raises(InputError, match="add --blank zero"):
        judge(table)
    assert means(judge(table, blank="zero")) == {"a": (20, 1), "b": (20, 2)}
    assert means(judge(table, blank="skip")) == {"a": (10, 2), "b": (10, 4)}


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(3)
    arm, before = np.arange(4000) % 2, random.gamma(2, size=4000)
    views = 1 + random.poisson(before * (1 + arm))
    clicks = random.binomial(views, 0.2)
    return pd.DataFrame({"arm": arm, "before": before, "views": views, "clicks": clicks})


def test_frames_give_the_same_report_and_lower_may_be_better(shop):
    options = {"arm": "arm", "control": 0, "metrics": ["views"]}
    reports = [compare(t, **options) for t in (shop, pl.from_pandas(shop), pa.table(shop))]
    assert reports[0].metrics == reports[1].metrics == reports[2].metrics
    assert (reports[0].decision.verdict, reports[0].decision.arm) == ("ship", "1")
    assert compare(shop, **options, lower_is_better="Views").decision.verdict == "keep_control"


def test_a_ratio_agrees_with_tea_tasting(shop):
    theirs = tt.RatioOfMeans("clicks", "views").analyze(shop, 0, 1, "arm")
    report = compare(shop, arm="arm", control=0, metrics="clicks/views")
    ours = report.metrics["clicks/views"].effects["1"]
    assert ours.diff_ci == pytest.approx((theirs.effect_size_ci_lower, theirs.effect_size_ci_upper))


def test_a_covariate_repeated_on_each_of_a_users_rows_counts_once(shop):
    options = {"arm": "arm", "control": 0, "metrics": "views", "covariate": "before"}
    long = shop.loc[shop.index.repeat(shop.views)].assign(views=1).rename_axis("user")
    summed = compare(long, user="user", **options).metrics["views"].effects["1"].cuped
    assert summed.diff_ci == pytest.approx(
        compare(shop, **options).metrics["views"].effects["1"].cuped.diff_ci
    )


def test_a_planned_arm_with_no_users_makes_the_test_invalid():
    report = judge("arm,spend\n" + "a,1\na,0\n" * 2500, weights={"a": 1, "b": 1})
    assert (report.arms["b"].users, report.decision.verdict) == (0, "invalid")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "z"}, "the control 'z' is not in `arm`: its arms are `a`, `b`"),
        ({"metrics": "spnd"}, r"no column `spnd` \(did you mean `spend`\?\)"),
        ({"metrics": "arm"}, "line 2: `arm` is 'a', .* --metric 'arm=a'"),
        ({"metrics": "arm=c"}, "`arm` is never 'c'"),
        ({"metrics": []}, "at least one metric"),
        ({"covariate": "Spend"}, "both a metric and the covariate"),
        ({"weights": {"a": 1}}, r"leave out the arm 'b' \(t.csv, line 5\)"),
        ({"weights": {"a": 1, "b": -1}}, "the weight of 'b' is -1"),
        ({"weights": {"a": 0, "b": 1}}, "the control's weight is 0"),
        ({"lower_is_better": ["churn"]}, "`churn`, but the metrics are `spend`"),
    ],
)
def test_a_question_that_the_table_cannot_answer_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        judge(CLEAN, **options)


def test_the_command_takes_weights_and_shows_names_as_text():
    Path("t.csv").write_text(CLEAN.replace(",b,", ",[red]b,"))
    command = ["compare", "t.csv", "--arm", "arm", "--control", "a", "--metric", "spend"]
    assert "[red]b" in run(*command)
    report = json.loads(run(*command, "--weights", "a=60%, [red]b=40%", "--json"))
    assert report["arms"]["a"]["share"] == 0.6
    assert report["checks"]["sample_ratio"]["ok"] is True
    with pytest.raises(InputError, match="--weights has '60'"):
        run(*command, "--weights", "60,40")


def test_the_documented_examples_run():
    page = "docs/compare.md"
    Path("test.csv").write_text(code_block(page, "csv", "spend"))
    command = code_block(page, "sh", "test.csv").replace("\\\n", "")
    assert "spend" in run(*shlex.split(command)[1:])
    names = {}
    exec(code_block(page, "python", "armwise.compare"), names)
    assert means(names["report"]) == {"old": (3, 4), "new": (3, 12)}


def test_the_documented_table_of_visits_gives_what_the_page_says():
    page = "docs/compare.md"
    Path("visits.csv").write_text(code_block(page, "csv", "bought"))
    command = shlex.split(code_block(page, "sh", "visits.csv").replace("\\\n", ""))
    metrics = json.loads(run(*command[1:], "--json"))["metrics"]
    assert [metric["arms"]["old"]["mean"] for metric in metrics.values()] == [0.5, 1, 4, 0.25]
