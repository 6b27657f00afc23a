"""What an analyst does to a running service cannot change what has been decided."""

import itertools
import json
import math
import re
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from typer.testing import CliRunner

from armwise_service.cli.main import app
from armwise_service.log.batches import encode_batch
from armwise_service.settings import Settings
from tests.console.visitor import Visitor
from tests.support.redis import start_redis
from tests.support.service import Service, definition
from tests.support.slow import slow
from tests.support.stored import event, shoppers

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
# Users in each arm.
SIZES = pytest.mark.parametrize("users", [400, slow(3000)])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its worker reports on an experiment only when that is edited, so tests share it cheaply."""
    folder, env = tmp_path_factory.mktemp("service"), {"ARMWISE_REPORT_SECONDS": "86400"}
    with start_redis(folder / "redis") as redis, Service(folder, redis.url, env=env) as service:
        yield service


class Trial:
    """One experiment on the service, and the commands that its analyst runs."""

    def __init__(self, service, key, folder):
        self.service, self.key, self.folder = service, key, folder
        self.path = f"/v1/experiments/{key}"

    def send(self, events):
        for first in range(0, len(events), 1000):
            self.service.send(msgspec.to_builtins(events[first : first + 1000]))

    def launch(self, days_ago, users, buyers, days, **fields):
        start = TODAY - timedelta(days_ago)
        self.send(shoppers(users, buyers, self.key, start, days))
        self.service.launch(definition(self.key, start=start.isoformat(), **fields))
        return self.report()

    def edit(self, **fields):
        return self.service.put(self.path, self.service.get(self.path).json() | fields)

    def report(self):
        """The worker's, of all that has happened so far."""
        mark = str(datetime.now(UTC))
        assert self.edit(hypothesis=mark).status == 200
        return self.service.report(self.key, lambda report: report["hypothesis"] == mark)

    def run(self, *arguments):
        env = dict.fromkeys(Settings().environment()) | self.service.env
        done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def write(self, events):
        """A file whose rows have no `received`."""
        path = self.folder / "events.jsonl"
        path.write_bytes(encode_batch(msgspec.structs.replace(e, received=None) for e in events))
        return path

    def from_files(self, events, as_of):
        defined = self.folder / "experiment.json"
        defined.write_text(self.run("experiment", "show", self.key, "--json"))
        files = ("--experiment", defined, "--events", events)
        return json.loads(self.run("report", *files, "--as-of", as_of, "--json"))

    def replayed(self, as_of):
        """The report of an export, which has no record."""
        self.run("export", "--out", self.folder / "export.parquet")
        return self.from_files(self.folder / "export.parquet", as_of)


@pytest.fixture
def trial(service, request, tmp_path):
    return Trial(service, re.sub(r"\W+", "-", request.node.name)[-40:].strip("-_"), tmp_path)


def rounded(value):
    """Sums depend in their last digits on the order of the rows."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.8g}"))


def decided(report):
    decision = report["decision"]
    return rounded([decision[field] for field in ("verdict", "arm", "looks")])


def figures(report):
    return rounded([report["arms"], report["metrics"][report["primary"]]])


@SIZES
def test_putting_the_controls_top_spenders_into_overrides_moves_nothing(trial, users):
    spenders = [f"{trial.key}-{arm}{n * 10}" for arm in "ab" for n in range(25)]
    paid = dict.fromkeys(("time", "received"), TODAY - timedelta(12))
    orders = [event("large", "conversion", user, value=90, **paid) for user in spenders]
    trial.send(orders)
    before = trial.launch(17, users, (users // 5,) * 2, 1, plan={"primary": "revenue"})
    assert before["decision"]["looks"]
    assert before["metrics"]["revenue"]["arms"]["a"]["mean"] > 25 * 90 / users

    assert trial.edit(overrides=dict.fromkeys(spenders[:25], "a")).status == 200
    after = trial.report()
    for report in (after, trial.replayed(after["as_of"])):
        assert (decided(report), figures(report)) == (decided(before), figures(before))


def test_a_past_stop_and_a_shared_seed_are_refused(service, trial):
    start = TODAY - timedelta(20)
    service.launch(definition(trial.key, start=start.isoformat(), seed="shared"))
    twin = definition("twin", seed="shared")
    for field, reply in [
        ("`stop`", trial.edit(stop=(TODAY - timedelta(5)).isoformat())),
        ("`seed`", service.put("/v1/experiments/twin", twin)),
    ]:
        assert (reply.status, reply.json()["detail"].split()[0]) == (409, field)
    assert "No further look will be taken" in trial.run("experiment", "stop", trial.key)
    assert service.put("/v1/experiments/twin", twin).status == 201


@SIZES
def test_a_harm_alert_outlasts_a_pause_and_resuming_warns(service, trial, users):
    harmed = trial.launch(5, users, (users * 2 // 5, users // 5), 3)
    [alert] = harmed["decision"]["harm"]
    trial.run("experiment", "pause", trial.key)
    paused = trial.report()
    assert (paused["state"], paused["decision"]["harm"]) == ("paused", [alert])
    assert figures(paused) == figures(harmed)

    # With the control for everyone, the harm fades from the figures.
    everyone = [f"{trial.key}-{arm}{n}" for arm in "ab" for n in range(users)]
    trial.send([{"type": "conversion", "user": user, "value": 10} for user in everyone])
    faded = trial.report()
    assert [arm["mean"] for arm in faded["metrics"]["conversion"]["arms"].values()] == [1, 1]
    assert faded["decision"]["harm"] == [alert]

    admin = Visitor(service).signed_in(service.keys["admin"])
    assert alert["why"] in admin.text(f"/console/experiments/{trial.key}/confirm/resume")
    resumed = service.post(f"{trial.path}/start")
    [warning] = json.loads(resumed.headers["Armwise-Warnings"])
    assert alert["why"] in warning
    assert service.put(trial.path, resumed.json()).status == 200
    trial.run("experiment", "pause", trial.key)
    assert f"Warning: {warning}" in trial.run("experiment", "start", trial.key)
    trial.run("experiment", "pause", trial.key)
    as_json = json.loads(trial.run("experiment", "start", trial.key, "--json"))
    assert (as_json["state"], as_json["warnings"]) == ("running", [warning])


@pytest.mark.parametrize(("users", "other"), [(400, "start"), (3000, "pause")])
def test_history_that_is_imported_beside_a_live_test_reads_as_from_files(
    service, trial, users, other
):
    service.launch(definition(f"live-{other}"))
    assert "Armwise-Warnings" not in service.post(f"/v1/experiments/live-{other}/{other}").headers
    start, stop = TODAY - timedelta(60), TODAY - timedelta(39)
    service.launch(definition(trial.key, start=start.isoformat(), stop=stop.isoformat()))
    assert trial.report()["decision"]["looks"] == []

    history = trial.write(shoppers(users, (users // 5, users * 2 // 5), trial.key, start, 14))
    trial.run("import", history)
    served = trial.report()
    assert served["decision"]["verdict"] == "ship"
    from_data = json.loads(trial.run("report", trial.key, "--json", "--data", service.data))
    for report in (from_data, trial.from_files(history, served["as_of"])):
        assert (decided(report), figures(report)) == (decided(served), figures(served))


def fewest_buyers_to_win(users, control):
    """By the textbook test of two proportions, which a plan with a single look comes down to."""

    def z(buyers):
        rate = (control + buyers) / (2 * users)
        return (buyers - control) / math.sqrt(2 * users * rate * (1 - rate))

    return next(buyers for buyers in itertools.count(control) if z(buyers) > 1.96)


@SIZES
@pytest.mark.parametrize("change", ["forget", "import"])
def test_a_marginal_ship_stands_when_the_past_changes(trial, change, users):
    buyers = (users // 4, fewest_buyers_to_win(users, users // 4))
    shipped = trial.launch(20, users, buyers, 7, plan={"days": 7})
    assert shipped["decision"]["verdict"] == "ship"

    if change == "forget":
        trial.run("forget", f"{trial.key}-b0")
    else:
        paid = TODAY - timedelta(19)
        orders = [event("late", "conversion", f"{trial.key}-a{n}", time=paid) for n in (1, 2)]
        trial.run("import", trial.write(orders))
    after = trial.report()
    assert figures(after) != figures(shipped)
    assert decided(after) == decided(shipped)
    assert trial.replayed(after["as_of"])["decision"]["verdict"] == "inconclusive"


@SIZES
def test_looks_replayed_from_an_export_are_those_recorded_day_by_day(tmp_path, users):
    start = TODAY - timedelta(18)
    events = shoppers(users, (users // 5, users // 4), "feed", start, 17)
    late = {"time": start + timedelta(2), "received": TODAY - timedelta(1.5)}
    events += [event("late", "conversion", f"feed-a{n}", **late) for n in (1, 2, 3)]

    # A worker would take all the looks at once, before their days' events have been sent.
    with Service(tmp_path, workers=1, worker=False) as service:
        trial = Trial(service, "feed", tmp_path)
        service.launch(definition("feed", start=start.isoformat()))
        for midnight in (TODAY - timedelta(days) for days in (2, 1, 0)):
            trial.send([one for one in events if one.received <= midnight])
            options = ("--data", service.data, "--as-of", midnight.isoformat(), "--json")
            recorded = json.loads(trial.run("report", "feed", *options))
        files = list((service.data / "archive" / "records").rglob("*.json"))
        assert len(files) == len(recorded["decision"]["looks"]) == 3
        assert decided(trial.replayed(recorded["as_of"])) == decided(recorded)
