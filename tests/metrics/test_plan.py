"""What a plan may name and declare."""

import re

import pytest

from armwise.errors import InputError
from armwise.reporting.api import experiment_of
from tests.support.logs import experiment


def own(**fields):
    return {"metrics": {"mine": {"kind": "count", "event": "visit"} | fields}}


@pytest.mark.parametrize(
    "name", ["revenue_capped", "retention_w4", "conversion:signup", "latency_p95", "mine"]
)
def test_these_can_be_primary(name):
    plan = experiment_of(experiment(plan=own() | {"primary": name})).plan
    assert plan.metric(name).name == name


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"primary": "convertion"}, "did you mean conversion?"),
        ({"primary": "conversion:Signup"}, "did you mean conversion:signup?"),
        ({"primary": "retention_w53"}, "no metric"),
        ({"primary": "ndcg@10"}, "only describes"),
        ({"primary": "preference"}, "interleave"),
        ({"guardrails": {"order_value": 0.1}}, "`guardrails` names order_value"),
        ({"guardrails": {"clicks_all": 5}}, "0.05 for 5%"),
        ({"metrics": {"ctr": {"kind": "count", "event": "click"}}}, "built in"),
        (own(kind="sum"), "needs `of`"),
        (own(kind="sum", of="value"), "which a visit lacks"),
        (own(kind="sum", of="seconds"), "properties.seconds"),
        (own(of="properties.seconds"), "takes no `of`"),
        (own(kind="ratio"), "`per`"),
        (own(goal="signup"), "`goal` needs"),
        (own(where={"seconds": {}}), "`min`, `max` or both"),
        (own(where={"a[0]": 1}), "where"),
        (own(filter={}), "filter"),
        (own(event="click", fields={"placment": "cart"}), "did you mean placement?"),
        (own(event="conversion", fields={"category": "film"}), "did you mean lines.category?"),
        (own(fields={"page": "film"}), "'properties.page'"),
        (own(event="rating", fields={"value": "5"}), '`value` holds a number and is never "5"'),
        (own(event="click", fields={"item": {"min": 1}}), "`item` holds text"),
        (own(event="click", fields={"rank": 0}), "`rank` holds a number and is never below 1"),
        (own(event="impression", fields={"fallback": "yes"}), "`fallback` holds true or false"),
        (own(event="conversion", fields={"value": {"max": -1}}), "never below 0"),
        (own(event="action", name=" "), "`name` is never blank"),
        (own(event="conversion", goal="a", fields={"goal": "b"}), "`goal` is also in `fields`"),
        (own(where={"a": 1}, fields={"properties.a": 2}), "both name 'properties.a'"),
        (own(kind="distinct"), "needs `of`"),
        (own(kind="distinct", event="impression", of="items"), "has many"),
        (own(kind="sum", event="click", of="item"), "no number"),
        (own(kind="quantile", of="properties.a"), "`level`"),
        (own(kind="quantile", of="properties.a", level=95), "level"),
        (own(kind="share", cap=1), "takes no `cap`"),
        (own(window_days=0), "window_days"),
    ],
)
def test_a_plan_that_could_not_be_judged_is_refused(plan, message):
    with pytest.raises(InputError, match=re.escape(message)):
        experiment_of(experiment(plan=plan))


def test_a_design_refuses_what_it_cannot_measure():
    with pytest.raises(InputError, match="`preference` alone"):
        experiment_of(experiment(design="interleave", plan={"primary": "revenue"}))
    with pytest.raises(InputError, match="the control is a holdout"):
        experiment_of(experiment([{"name": "a", "holdout": True}, "b"], plan={"primary": "ctr"}))


def test_the_checksum_has_an_own_metric_only_if_it_is_judged():
    def checksum(plan):
        return experiment_of(experiment(plan=plan)).checksum

    assert checksum(own() | {"segments": ["country"], "cutoff": 3}) == checksum({})
    judged = [own(**fields) | {"primary": "mine"} for fields in ({}, {"goal": None}, {"cap": 3})]
    plain, same, capped = map(checksum, judged)
    assert plain == same != capped
