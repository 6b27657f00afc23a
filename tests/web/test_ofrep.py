from tests.support.service import definition

FLAGS = "/ofrep/v1/evaluate/flags"


def test_a_single_evaluation_is_an_assignment(service, key, seed, logged):
    rules = {"targeting": {"country": "DE"}, "overrides": {"qa": "b"}}
    service.launch(definition(key, seed=seed, **rules))

    def evaluate(**context):
        got = service.post(f"{FLAGS}/{key}", {"context": context}, key="app").json()
        assert (got["key"], got["variant"]) == (key, got["value"])
        return got["value"], got["reason"], got["metadata"]["reason"]

    assert evaluate(targetingKey="josé", country="DE") == ("b", "SPLIT", "bucketed")
    assert evaluate(targetingKey="abroad") == ("a", "STATIC", "targeting")
    assert evaluate(targetingKey="qa") == ("b", "TARGETING_MATCH", "forced")
    assert [e["user"] for e in logged(experiment=key)] == ["josé"]


def test_bulk_evaluation_logs_nothing_and_has_an_etag_that_follows_the_arms(
    service, key, seed, logged
):
    service.launch(definition(key, seed=seed))
    body = {"context": {"targetingKey": "josé"}}
    first = service.post(FLAGS, body, key="app")
    assert {flag["key"]: flag["value"] for flag in first.json()["flags"]}[key] == "b"
    held = {"If-None-Match": first.headers["ETag"]}
    assert service.post(FLAGS, body, headers=held).status == 304
    service.post(f"/v1/experiments/{key}/pause")
    assert service.post(FLAGS, body, headers=held).status == 200
    assert logged(experiment=key) == []


def test_errors_are_the_protocols_own_and_always_have_details(service, key):
    service.launch(definition(key))
    for flag, body, status, code in [
        ("absent", {"context": {"targetingKey": "u"}}, 404, "FLAG_NOT_FOUND"),
        (key, b"{", 400, "PARSE_ERROR"),
        (key, None, 400, "TARGETING_KEY_MISSING"),
        (key, {"context": {"targetingKey": "undefined"}}, 400, "INVALID_CONTEXT"),
        (key, {"context": {"targetingKey": True}}, 400, "INVALID_CONTEXT"),
    ]:
        reply = service.post(f"{FLAGS}/{flag}", body, key="app")
        failure = reply.json()
        assert (reply.status, failure["errorCode"], failure["key"]) == (status, code, flag)
        assert failure["errorDetails"]
