"""Placements, aliases and the commands that tidy a programme, over HTTP."""

import pytest

from tests.support.recommenders import FakeRecommender, counts
from tests.support.service import definition
from tests.web.helpers import ANY_WORKER, detail


@pytest.fixture
def path(key):
    return f"/v1/experiments/{key}"


def ask(service, route="assign", **fields):
    return service.post(f"/v1/{route}", fields, key="app", headers=ANY_WORKER)


def test_a_request_names_a_placement_or_an_experiment_and_a_draft_serves_nothing(
    service, key, path
):
    place = f"on-{key}"[:100]
    service.put(path, definition(key, placements=[place]))
    for fields in ({}, {"placement": place, "experiment": key}):
        assert "either" in detail(ask(service, user="u", **fields), 400)
    assert "give it a default" in detail(ask(service, user="u", placement=place), 404)
    service.post(f"{path}/start")
    by_placement, by_key = (
        ask(service, user="u", **f).json() for f in ({"placement": place}, {"experiment": key})
    )
    assert by_placement == by_key | {"placement": place}
    assert (by_key["experiment"], by_key["placement"]) == (key, None)

    context = {"context": {"targetingKey": "account", "alias": "u"}}
    flag = service.post(f"/ofrep/v1/evaluate/flags/{place}", context).json()
    assert (flag["value"], flag["metadata"]["experiment"]) == (by_key["arm"], key)
    assert flag in service.post("/ofrep/v1/evaluate/flags", context).json()["flags"]
    assert "OpenFeature" in detail(service.put(f"/v1/experiments/{place}", definition(place)), 409)
    assert "OpenFeature" in detail(service.put(f"/v1/placements/{key}", {}), 409)


def test_the_recommender_gets_the_user_and_the_context_and_the_link_is_logged(service, logged, key):
    with FakeRecommender(counts("r")) as fake:
        body = {
            "count": "{count}",
            "cart": "{context.cart.items}",
            "who": ["{user}", "{context.x}"],
        }
        default = {"name": "own", "url": fake.url + "/{placement}?q={context.q}", "body": body}
        assert (
            service.put("/v1/placements/search", {"default": default, "timeout_ms": 9000}).status
            == 200
        )
        asked = {"placement": "search", "user": key, "alias": "cookie", "count": 1}
        context = {"q": "a&b/{user}", "cart": {"items": ["x", 2]}}
        reply = ask(service, "recommend", **asked, context=context, properties={"page": 2}).json()
        ask(
            service,
            "recommend",
            **asked | {"alias": "bot"},
            attributes={"user_agent": "Googlebot/2.1"},
        )
    assert (reply["experiment"], reply["reason"], reply["items"]) == (None, "default", ["r1"])
    assert fake.seen[0].path == "/search?q=a%26b%2F%7Buser%7D"
    assert fake.seen[0].body == {"count": 1, "cart": ["x", 2], "who": [key]}
    events = {event["type"]: event for event in logged(user=key)}
    assert len(logged(user=key)) == 2
    assert events["identify"]["alias"] == "cookie"
    shown = events["impression"]
    assert (shown["placement"], shown["properties"]) == ("search", {"page": 2})
    assert "experiment" not in shown


@pytest.mark.parametrize("body", [{"arm": "b"}, ["b"], b"arm=b"])
def test_a_pause_with_a_body_that_it_does_not_understand_pauses_nothing(service, key, path, body):
    service.launch(definition(key))
    assert "`drop`" in detail(service.post(f"{path}/pause", body), 400)
    assert service.get(path).json()["state"] == "running"
    assert service.post(f"{path}/pause", {}).json()["state"] == "paused"


def test_a_drop_holds_on_every_worker_and_what_get_gives_still_goes_back(service, key, path):
    service.launch(definition(key, arms=[{"name": name} for name in "abc"]))
    assert "`arm`" in detail(service.post(f"{path}/drop", {}), 400)
    dropped = service.post(f"{path}/drop", {"arm": "b"}).json()
    assert {ask(service, experiment=key, user=n).json()["arm"] for n in range(30)} == {"a", "c"}
    assert service.put(path, dropped | {"traffic": 0.1}).json()["drops"] == dropped["drops"]


def test_only_a_draft_is_deleted_and_its_key_can_be_used_again(service, key, path):
    service.put(path, definition(key))
    assert [service.request("DELETE", path).status for _ in range(2)] == [204, 204]
    assert service.get(path, headers=ANY_WORKER).status == 404
    assert ask(service, experiment=key, user="u").status == 404
    again = service.put(path, definition(key, hypothesis="again"))
    assert (again.status, again.json()["revision"]) == (201, 3)
    service.post(f"{path}/start")
    assert "only a draft" in detail(service.request("DELETE", path), 409)
    assert service.request("DELETE", "/v1/experiments/never").status == 404


@pytest.mark.parametrize("left_out", [(), ("seed",), ("seed", "history", "revision")])
def test_a_finished_tests_json_under_a_new_key_is_a_fresh_draft(service, key, path, left_out):
    service.launch(definition(key, arms=[{"name": name} for name in "abc"], traffic=0.5))
    service.post(f"{path}/drop", {"arm": "c"})
    finished = service.post(f"{path}/stop", {"ship": "b"}).json()
    renamed = {k: v for k, v in finished.items() if k not in left_out} | {"key": f"{key}.2"}
    made = service.put(f"{path}.2", renamed).json()
    assert [made[name] for name in ("state", "start", "stop", "shipped", "drops", "traffic")] == [
        *("draft", None, None, None, [], 0.5)
    ]
    assert made["seed"] != finished["seed"]


def test_a_copy_of_a_test_in_a_layer_starts_once_that_has_stopped(service, key, path):
    source = service.launch(definition(key, layer={"name": key, "range": [0, 1]}))
    copies = [service.post(f"{path}/copy", {"key": f"{key}.2"}).json() for _ in range(2)]
    assert copies[0] == copies[1]
    assert (copies[0]["state"], copies[0]["layer"]) == ("draft", source["layer"])
    assert copies[0]["seed"] != source["seed"]
    assert "already exists" in detail(service.post(f"{path}.2/copy", {"key": key}), 409)
    assert "`layer` overlaps" in detail(service.post(f"{path}.2/start"), 409)
    assert [service.post(f"{path}/{one}").status for one in ("pause", "start", "stop")] == [200] * 3
    assert service.post(f"{path}.2/start").json()["state"] == "running"


def test_an_archived_test_is_out_of_the_list_and_still_serves(service, key, path):
    def listed(query=""):
        return key in [
            one["key"] for one in service.get(f"/v1/experiments{query}").json()["experiments"]
        ]

    service.launch(definition(key))
    assert "stop it first" in detail(service.post(f"{path}/archive"), 409)
    service.post(f"{path}/stop", {"ship": "b"})
    service.post(f"{path}/archive")
    assert (listed(), listed("?all=true"), service.assign(key, "u")["arm"]) == (False, True, "b")
    service.post(f"{path}/unarchive")
    assert listed()
