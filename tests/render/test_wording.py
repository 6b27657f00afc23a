"""What the views say of real reports, and above all what they must not."""

import csv

import pyarrow as pa
from msgspec.structs import replace

import armwise
from armwise.render import numbers
from armwise.render.folder import write_folder
from armwise.render.outline.readings import effect_of, reading
from armwise.render.outline.units import change
from armwise.render.sections import sections
from armwise.results.decision import HarmAlert
from armwise.results.report import BoughtAnyway
from tests.render import courses, shop
from tests.render.views import every_view, page_text, terminal


def words(report, name):
    metric = report.metrics[name]
    return reading(report, metric, "neighbours", effect_of(metric, "neighbours")).words


def test_the_page_reads_from_the_verdict_down_to_the_method(shipped):
    expected = [
        *("wins", "checks", "primary", "metrics", "last-week", "over-time", "retention"),
        *("offline", "uncertainty", "left-out", "method"),
    ]
    assert [one.anchor for one in sections(shipped) if one.anchor in expected] == expected
    assert terminal(shipped).startswith("home-feed: Ship neighbours\n")
    text = page_text(shipped)
    assert shipped.checksum in text
    assert "is within that range" in text


def test_a_small_p_before_a_verdict_is_only_a_lean(early):
    assert early.decision.verdict == "continue"
    assert early.metrics["conversion"].effects["neighbours"].p < 0.001
    assert (words(early, "conversion"), words(early, "revenue")) == ("leans better",) * 2
    for view in every_view(early):
        assert "that is not a verdict" in view
    assert "Forecast for conversion:" not in terminal(early)


def test_a_small_p_stays_a_lean_when_the_test_ends_inconclusive(early):
    ended = replace(early, decision=replace(early.decision, verdict="inconclusive"))
    assert words(ended, "conversion") == "leans better"


def test_an_invalid_experiment_has_no_winner_on_any_metric(shipped):
    invalid = replace(shipped, decision=replace(shipped.decision, verdict="invalid", arm=None))
    assert words(shipped, "conversion") == "better"
    assert {words(invalid, name) for name in invalid.metrics} == {"not valid", "no estimate"}
    assert all("do not act on these results" in view for view in every_view(invalid))


def test_harm_after_a_verdict_reaches_the_headline(shipped):
    alert = HarmAlert(metric="clicks_all", arm="neighbours", why="Clicks have collapsed.")
    harmed = replace(shipped, decision=replace(shipped.decision, harm=[alert]))
    assert words(harmed, "clicks_all") == "harm alert"
    for view in every_view(harmed):
        assert "Ship neighbours, but see the harm alert" in view
        assert alert.why in view


def test_offline_metrics_that_point_the_other_way_are_named(shipped):
    for view in every_view(shipped):
        assert "They disagree: neighbours is better on conversion, and the opposite on" in view


def test_a_blind_report_shows_no_outcome_by_arm_in_any_file(blind, early, tmp_path):
    conversion = early.metrics["conversion"]
    look = early.decision.looks[-1]
    secrets = [numbers.percent(value.mean) for value in conversion.arms.values()]
    secrets += [change(early, conversion, of.effects["neighbours"])[0] for of in (conversion, look)]
    secrets += [numbers.number(look.z["neighbours"], signed=True), "leans"]
    secrets += [repr(value.mean) for value in conversion.arms.values()]

    def everything(report):
        folder = write_folder([report], tmp_path / str(report.blind)).parent
        files = [
            path.read_text() for path in folder.iterdir() if path.stem + path.suffix != "early.html"
        ]
        return " ".join([*files, *every_view(report)])

    assert all(secret in everything(early) for secret in secrets)
    hidden = everything(blind)
    assert [secret for secret in secrets if secret in hidden] == []
    assert numbers.percent(blind.metrics["conversion"].pooled.mean) in hidden
    with (tmp_path / "True" / "early.csv").open(encoding="utf-8-sig") as file:
        assert {row["metric"] for row in csv.DictReader(file) if row["arm"]} == {
            "latency_ms",
            "latency_p95",
        }


def test_a_finished_test_shows_a_tiny_p_and_why_it_has_no_lift():
    table = pa.table({"arm": ["a", "b"] * 1000, "bought": [0, 1] * 150 + [0, 0] * 850})
    report = armwise.compare(table, arm="arm", control="a", metrics=["bought"])
    effect = report.metrics["bought"].effects["b"]
    assert effect.p < 1e-40
    for view in every_view(report):
        assert "<0.001" in view.replace("< ", "<")
        assert effect.reason in view
        assert "+15.00 pp" in view
        assert "of the plan" not in view
        assert "--weights" in view
        assert "so far" not in view


def test_an_experiment_with_no_users_says_so_and_shows_no_table(tmp_path):
    log = shop.write_events(tmp_path / "log.jsonl", [{"type": "visit", "user": "u", "time": 1}])
    report = armwise.report(shop.definition({"a": 0, "b": 0}), log, shop.AS_OF)
    for view in every_view(report):
        assert "Nobody has entered yet" in view
        assert "interval)" not in view


def test_interleaving_gives_the_preference_and_asks_for_a_split_test():
    report = courses.interleaved(25)
    for view in every_view(report):
        assert "Ship b" in view
        # Of the 701 users judged, 525 chose b.
        assert view.index("+49.79 pp") < view.index("+50.00 pp")
        assert "still need a split test" in view
        assert "forecast" not in view.lower()


def test_the_share_bought_anyway_comes_with_its_interval(shipped):
    found = {"neighbours": BoughtAnyway(share=0.8, interval=(0.55, 1.05))}
    views = every_view(replace(shipped, bought_anyway=found))
    assert all("80.0%" in view and "55.0% to 105%" in view for view in views)
    assert "Above 100%, the arm earned less than showing nothing" in views[1]
