import random
import re
import subprocess
import time
from datetime import datetime

import pytest

from armwise_service.telemetry.gauges import ABOUT
from tests.support.needs import ROOT, program
from tests.support.service import definition

DAY = 86_400
USERS = 400


@pytest.fixture(scope="module")
def reports(service):
    """Two days of the same users and purchases in an open and in a blind experiment."""
    began, draw = time.time() - 2 * DAY, random.Random(1)
    keys = {"open": False, "blind": True}
    for key, blind in keys.items():
        service.launch(definition(key, start=began, plan={"blind": blind}))
    events = []
    for n in range(USERS):
        user, arm = {"user": f"buyer-{n}", "time": began + 60}, "ab"[n % 2]
        if draw.random() < {"a": 0.3, "b": 0.4}[arm]:
            events.append(user | {"type": "conversion", "value": 10 + n, "time": began + 99})
        events += [user | {"type": "exposure", "experiment": key, "arm": arm} for key in keys]
    service.send(events)
    return {key: service.report(key, lambda r: r["arms"]["b"]["users"]) for key in keys}


def test_results_equal_the_analysts(service, reports):
    samples = [s for s in service.samples() if s.labels.get("experiment") == "open"]

    def value(name, **labels):
        [found] = [s for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return found.value

    assert (
        value("armwise_report_users", arm="b") == value("armwise_exposures_total", arm="b") == 200
    )
    assert value("armwise_report_check_ok", check="sample_ratio") == 1
    assert value("armwise_report_verdict", verdict="continue") == 1
    assert value("armwise_report_harm", arm="b") == 0
    assert value("armwise_report_plan_judged_ratio") == value("armwise_report_held_back") == 0
    outlook = reports["open"]["decision"]["outlook"]
    last_look = datetime.fromisoformat(outlook["last_look"]).timestamp()
    assert value("armwise_report_last_look_timestamp_seconds") == last_look
    # The expected users move a little with each new report's clock.
    assert value("armwise_report_detectable") == pytest.approx(outlook["detectable"], rel=0.01)
    for metric in ("conversion", "revenue"):
        result, of = reports["open"]["metrics"][metric], {"metric": metric, "arm": "b"}
        effect = result["effects"]["b"]
        assert value("armwise_report_value", **of) == pytest.approx(result["arms"]["b"]["mean"])
        lift = [value(f"armwise_report_lift{end}", **of) for end in ("", "_lower", "_upper")]
        assert lift == pytest.approx([effect["lift"], *effect["lift_ci"]])


def test_a_blind_experiment_shows_no_outcome_by_arm_until_it_is_unblinded(service, reports):
    def by_arm():
        ours = (s for s in service.samples() if s.labels.get("experiment") == "blind")
        return {s.labels["metric"] for s in ours if {"arm", "metric"} <= s.labels.keys()}

    assert by_arm() == set()
    pooled = service.metric("armwise_report_pooled_value", experiment="blind", metric="conversion")
    assert pooled == pytest.approx(reports["blind"]["metrics"]["conversion"]["pooled"]["mean"])
    service.post("/v1/experiments/blind/unblind")
    service.report("blind", lambda report: not report["blind"])
    assert "conversion" in by_arm()


def test_the_scopes_part_what_adds_up_over_replicas_from_what_must_not(service, reports):
    replica, shared, everything = (
        {sample.name for sample in service.samples(f"/metrics?scope={scope}")}
        for scope in ("replica", "shared", "all")
    )
    assert (replica | shared, replica & shared) == (everything, set())
    assert {"armwise_report_users", "armwise_archive_lag_seconds"} <= shared
    assert {"armwise_exposures_total", "armwise_outbox_bytes"} <= replica


def test_promtool_has_no_complaint(service, reports):
    service.post("/v1/recommend", {"experiment": "blind", "user": "buyer-0"})
    text = service.get("/metrics").data
    done = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_the_docs_name_every_series(service, reports):
    served = re.findall(r"^# TYPE armwise_(\w+)", service.get("/metrics").data.decode(), re.M)
    page = (ROOT / "docs/http.md").read_text()
    assert len(served) == len(set(served))
    assert [name for name in {*served, *ABOUT} if f"`armwise_{name}`" not in page] == []
