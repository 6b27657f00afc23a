"""The rows of users give the report again, in tea-tasting and in `compare`."""

import io

import pyarrow as pa
import pytest
import tea_tasting
from statsmodels.stats.multitest import multipletests

import armwise
from armwise.files.table_writing import write_table
from armwise.reporting.api import experiment_of
from armwise.reporting.build import assess
from armwise.reporting.question import Asked
from benchmarks.findings import AS_OF, DEFINITION, shop
from tests.support.logs import at, experiment, exposure, identify, impression, log_of, purchase

USER_CUTS, LIST_CUTS = ["device", "returning", "experiment:shipping"], ["placement", "position"]


@pytest.fixture(scope="module")
def made():
    asked = Asked(by=USER_CUTS + LIST_CUTS, metrics=["ctr", "clicks", "revenue"], users=True)
    log = shop(3, 3000, lift=0.2, placements={"cart": -0.4})
    return assess(experiment_of(DEFINITION), log, AS_OF, asked=asked)


def by_tea_tasting(rows, metric, part=""):
    measure = (
        tea_tasting.RatioOfMeans(f"ctr_numer{part}", f"ctr_denom{part}")
        if metric == "ctr"
        else tea_tasting.Mean(metric + part)
    )
    return tea_tasting.Experiment({"it": measure}, variant="arm").analyze(rows, "a")["it"]


def test_breakdowns_equal_tea_tastings(made):
    rows, compared = made.users.to_pandas(), 0
    for by, parts in made.report.breakdowns.items():
        for value, part in parts.items():
            for metric, result in part.items() if value != "404" else ():
                if by in USER_CUTS:
                    theirs = by_tea_tasting(rows[rows[by] == value], metric)
                else:
                    there = f"[{by}:{value}]"
                    counted = rows.dropna(
                        subset=rows.filter(like=there).filter(regex=f"^{metric}").columns
                    )
                    theirs = by_tea_tasting(counted, metric, there)
                ours = result.effects["b"]
                assert [
                    result.arms["a"].mean,
                    ours.diff,
                    *ours.diff_ci,
                    ours.lift,
                    *ours.lift_ci,
                    ours.p,
                ] == pytest.approx(
                    [
                        *(theirs.control, theirs.effect_size),
                        *(theirs.effect_size_ci_lower, theirs.effect_size_ci_upper),
                        theirs.rel_effect_size,
                        *(theirs.rel_effect_size_ci_lower, theirs.rel_effect_size_ci_upper),
                        theirs.pvalue,
                    ],
                    rel=1e-7,
                ), (by, value, metric)
                compared += 1
    assert compared == 3 * (3 + 2 + 2 + 3 + 4)


def test_p_is_corrected_over_all_parts_of_all_cuts(made):
    parts = [part for parts in made.report.breakdowns.values() for part in parts.values()]
    effects = [part["ctr"].effects["b"] for part in parts]
    effects = [effect for effect in effects if effect.p is not None]
    wanted = multipletests([effect.p for effect in effects], method="holm")[1]
    assert [effect.p_adjusted for effect in effects] == pytest.approx(wanted)


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_compare_on_the_export_gives_the_reports_effects(made, tmp_path, format):
    with (path := tmp_path / f"users.{format}").open("wb") as file:
        assert write_table(made.users, file, format) == 3000
    names = {name: name for name in ("conversion", "revenue", "retention_d1", "ndcg@10")}
    names |= {name: f"{name}_numer/{name}_denom" for name in ("ctr", "order_value")}
    compared = armwise.compare(path, arm="arm", control="a", metrics=list(names.values()))
    for name, column in names.items():
        ours, again = made.report.metrics[name].effects["b"], compared.metrics[column].effects["b"]
        assert [again.diff, *again.diff_ci, again.lift, again.p] == pytest.approx(
            [ours.diff, *ours.diff_ci, ours.lift, ours.p], rel=1e-9
        )


def test_a_row_is_a_person_and_an_attribute_cannot_take_a_columns_place():
    events = [
        exposure("cookie", "a", 1, attributes={"arm": "left", "revenue": "high"}),
        identify("ann", "cookie", 2),
        purchase("ann", 3, 12),
        impression("cookie", 1, "r", "pq"),
        exposure("bob", "none", 2),
    ]
    arms = ["a", {"name": "none", "holdout": True}]
    defined = experiment(arms, plan={"segments": ["arm", "revenue"]})
    rows = armwise.users(defined, log_of(events), at(12)).set_index("user")
    columns = ["arm", "entered", "attributes.arm", "attributes.revenue", "returning", "revenue"]
    assert rows.loc["ann", columns].tolist() == ["a", at(1), "left", "high", "new", 12]
    assert rows["fallback_rate_denom"].isna().tolist() == [False, True]
    assert rows["retention_w1"].isna().all()


def test_text_stays_text_in_a_spreadsheet():
    write_table(
        pa.table({"=user": ["=1+1", "ann", None, "x "], "n": [-1.5, 0, 1, 2]}),
        out := io.BytesIO(),
        "csv",
    )
    lines = out.getvalue().decode("utf-8-sig").splitlines()
    assert lines == ["'=user,n", '"\'=1+1",-1.5', '"ann",0', ",1", '"\'x ",2']
