import json
from collections import Counter

import msgspec
import pytest

from armwise_service.routing.slates import SlateRequest
from armwise_service.web.exposures import RecentExposures
from armwise_service.web.routes.serving import RecommendRequest
from tests.assignment.helpers import cookie_cats_users, experiment, growthbook_arms
from tests.support.recommenders import FakeRecommender, counts, slow
from tests.support.redis import client
from tests.support.service import definition
from tests.web.helpers import ANY_WORKER, detail, statuses_of

# Under the seed "seed" these users get arm a and arm b.
IN_A, IN_B = "user-1", "josé"


def test_cookie_cats_players_get_growthbooks_arm_over_http(service, logged):
    users = cookie_cats_users()[::300]
    service.launch(definition("gate", traffic=0.8))
    replies = [service.assign("gate", int(user)) for user in users]
    expected = growthbook_arms(experiment("gate", traffic=0.8), users)
    assert [r["arm"] if r["enrolled"] else None for r in replies] == expected
    assert {(r["arm"], r["reason"]) for r in replies if not r["enrolled"]} == {("a", "traffic")}
    assert {e["user"]: e["arm"] for e in logged(experiment="gate")} == {
        user: arm for user, arm in zip(users, expected, strict=True) if arm
    }


def test_an_integer_is_its_digits_and_is_exposed_once(service, key, logged):
    arms = [{"name": name, "params": {"of": name}} for name in "ab"]
    service.launch(definition(key, arms=arms))
    first = service.assign(key, 42)
    assert first == service.assign(key, "42") == service.assign(key, 42)
    assert first["params"] == {"of": first["arm"]}
    assert service.assign(key, 0)["user"] == "0"
    exposures = logged(experiment=key)
    assert Counter(e["user"] for e in exposures) == {"42": 1, "0": 1}
    assert {e["checksum"] for e in exposures} == {experiment(key, arms=arms).checksum}


@pytest.mark.parametrize("path", ["/v1/assign", "/v1/recommend"])
def test_what_is_no_id_is_refused_by_name(service, path):
    for user in [None, "", "  ", "undefined", "null", True, 4.5, [], "é" * 129]:
        assert "user" in detail(service.post(path, {"experiment": "x", "user": user}), 400)
    assert "usr" in detail(service.post(path, {"experiment": "x", "usr": "u"}), 400)
    for body in (b"", b"{", b"\xff", b'{"user": "\xff"}', b'{"attributes":{"a":' + b"[" * 60_000):
        assert detail(service.post(path, body), 400)


def test_made_up_experiments_leave_no_trace(service, own_redis):
    def traces():
        series = {(s.name, *sorted(s.labels.items())) for s in service.samples()}
        return {s for s in series if "outbox" not in s[0]}, set(client(own_redis).keys())

    def ask(names):
        bodies = [json.dumps({"experiment": name, "user": "u"}) for name in names]
        assert statuses_of(service, "/v1/assign", bodies) == [404] * len(names)
        for name in names[:50]:
            assert service.get(f"/v1/experiments/{name}").status == 404
            assert service.request("PATCH", f"/{name}").status == 404

    ask(["made-up"])
    traces()
    before = traces()
    ask([f"made-up-{n}" for n in range(10_000)])
    assert traces() == before


def test_those_who_are_not_enrolled_get_an_answer_and_nothing_is_logged(service, key, logged):
    rules = {"overrides": {"qa": "b"}, "targeting": {"country": "DE"}, "fallback": ["i"]}
    service.launch(definition(key, **rules))
    for user, attributes, arm, reason in [
        ("qa", None, "b", "forced"),
        ("bot", {"country": "DE", "user_agent": "Googlebot/2.1"}, "a", "crawler"),
        ("abroad", {"country": "FR"}, "a", "targeting"),
    ]:
        body = {"experiment": key, "user": user, "attributes": attributes}
        got = service.post("/v1/recommend", body).json()
        assert (got["arm"], got["enrolled"], got["reason"]) == (arm, False, reason)
        assert got["items"] == ["i"]
    assert logged(experiment=key) == []


def test_every_worker_follows_each_command_at_once_and_logs_after_a_resume(
    service, key, seed, logged
):
    def answers():
        body = {"experiment": key, "user": IN_B}
        replies = [service.post("/v1/assign", body, headers=ANY_WORKER).json() for _ in range(10)]
        return {(reply["arm"], reply["reason"]) for reply in replies}

    path = f"/v1/experiments/{key}"
    service.put(path, definition(key, seed=seed))
    assert answers() == {("a", "draft")}
    service.post(f"{path}/start")
    assert answers() == {("b", "bucketed")}
    service.post(f"{path}/pause")
    assert answers() == {("a", "paused")}
    before = len(logged(experiment=key))
    assert before in (1, 2)  # once for each worker that was reached
    service.post(f"{path}/start")
    assert answers() == {("b", "bucketed")}
    service.post(f"{path}/stop", {"ship": "b"})
    assert answers() == {("b", "shipped")}
    assert len(logged(experiment=key)) - before in (1, 2)


def test_exposures_keep_only_the_attributes_that_the_plan_names(service, key, logged):
    service.launch(definition(key, plan={"segments": ["country"]}))
    attributes = {"country": "DE", "email": "someone@example.com"}
    service.assign(key, "u", attributes=attributes)
    own = {"type": "exposure", "user": "v", "experiment": key, "arm": "a", "attributes": attributes}
    service.send(own, key="app")
    assert [e["attributes"] for e in logged(experiment=key)] == [{"country": "DE"}] * 2


def test_the_memory_of_exposures_lasts_an_hour_and_is_bounded():
    recent = RecentExposures(capacity=100)
    recent.add(-1, now=1000)
    assert [recent.has(-1, now) for now in (1000, 4599, 4600, 999)] == [True, True, False, False]
    for mark in range(1000):
        recent.add(mark, now=1000)
    assert len(recent) <= 100
    assert all(recent.has(mark, 1001) for mark in range(950, 1000))


def test_recommend_asks_the_arms_server_and_logs_what_was_shown(service, key, seed, logged):
    with FakeRecommender(counts("b")) as server:
        arms = [
            {"name": "a", "holdout": True},
            {"name": "b", "url": server.url, "params": {"k": 5}},
        ]
        service.launch(definition(key, seed=seed, arms=arms, timeout_ms=20_000))
        body = {"experiment": key, "user": IN_B, "count": 2, "anchor": 7, "context": {"page": 1}}
        got = service.post("/v1/recommend", body, key="app").json()
        deferred = service.post("/v1/recommend", body | {"log_impression": False}).json()
        held_out = service.post("/v1/recommend", body | {"user": IN_A}).json()
    asked = {"user": IN_B, "count": 2, "anchor": {"item": "7"}, "context": {"page": 1}}
    assert server.seen[0].body == asked | {"params": {"k": 5}}
    assert (got["items"], got["fallback"], "impression" in got) == (["b1", "b2"], False, False)
    assert (held_out["items"], held_out["enrolled"]) == ([], True)
    [shown] = logged(experiment=key, type="impression")
    assert (shown["request"], shown["items"]) == (got["request"], got["items"])

    service.send(deferred["impression"], key="app")
    assert len(logged(request=deferred["request"])) == 1
    assert service.metric("armwise_recommender_calls_total", experiment=key, outcome="ok") == 2


def test_a_slow_arm_falls_back_and_its_user_stays_in_it(service, key, seed, logged):
    with FakeRecommender(slow(3)) as server:
        arms = [{"name": name, "url": server.url} for name in "ab"]
        service.launch(definition(key, seed=seed, arms=arms, timeout_ms=50, fallback=["safe"]))
        got = service.post("/v1/recommend", {"experiment": key, "user": IN_B}).json()
    assert (got["arm"], got["items"], got["fallback"]) == ("b", ["safe"], True)
    assert [e["arm"] for e in logged(experiment=key, type="exposure")] == ["b"]
    assert service.metric("armwise_fallbacks_total", experiment=key, arm="b") == 1


def test_a_long_family_of_series_is_whole_and_declared_once(service, key):
    arms = [{"name": "a" * n} for n in range(1, 51)]
    for n in range(3):
        service.launch(definition(f"{key}-{n}", arms=arms))
    exposures = [s.labels for s in service.samples() if s.name == "armwise_exposures_total"]
    assert sum(labels["experiment"].startswith(key) for labels in exposures) == 150
    assert service.get("/metrics").data.count(b"# TYPE armwise_exposures_total ") == 1


def test_null_or_blank_in_a_recommend_request_means_the_default():
    sent = {"experiment": "x", "user": "u", "count": None, "anchor": "", "context": None}
    assert msgspec.convert(sent, RecommendRequest).slate_request() == SlateRequest("u", 10)
