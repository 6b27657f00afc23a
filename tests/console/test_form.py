"""What is typed into a draft becomes the right definition, or an error beside its field."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from werkzeug.datastructures import MultiDict

from armwise.model.own_metrics import OwnMetric
from armwise_service.console.drafts.estimate_process import answer
from armwise_service.console.drafts.form import BLANK, DraftForm, shown_values
from armwise_service.console.drafts.form_to_definition import read_draft
from armwise_service.console.drafts.question import read_question
from armwise_service.console.form_fields import inputs
from tests.support.stored import experiment


def posted(base, changes):
    """The form as a browser sends it back."""
    shown = inputs(DraftForm(data=shown_values(base)))
    values = {
        field.name: field.data if field.type == "SelectField" else str(field._value())
        for field in shown
        if field.data is not False
    }
    return DraftForm(MultiDict(values | {"key": base.key} | changes))


def errors(form):
    return {field.name: field.errors[0] for field in inputs(form) if field.errors}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(share=st.floats(1e-6, 0.49), weight=st.floats(1e-6, 1e9))
def test_an_untouched_form_changes_no_number(share, weight):
    plan = {"alpha": share, "expected_lift": share, "guardrails": {"clicks_all": share}}
    plan |= {"days": 10, "currency": "EUR", "rates": {"USD": weight}}
    stored = experiment(
        revision=0,
        traffic=share,
        arms=[{"name": "a"}, {"name": "b", "weight": weight}],
        fallback=[" padded ", "sku"],
        plan=plan,
    )
    assert read_draft(posted(stored, {}), stored) == stored


def test_a_draft_holds_a_copy_of_each_shared_metric_that_the_form_names():
    shared = dict.fromkeys(("visits", "other"), OwnMetric(kind="count", event="visit"))
    draft = read_draft(posted(BLANK, {"primary": "visits"}), BLANK, shared)
    assert draft.plan.metrics == {"visits": OwnMetric(kind="count", event="visit", shared=True)}
    assert read_draft(posted(draft, {"primary": "revenue"}), draft, shared).plan.metrics == {}


def test_numbers_are_read_as_people_type_them():
    typed = {
        "traffic": " 7 % ",
        "alpha": "1%",
        "days": "14",
        "users": "40,000",
        "expected_lift": "+2.5",
        "fallback": "sku-1\r\n\r\n sku-2 ",
        **{"guardrails-0-metric": "clicks_all", "guardrails-0-margin": "5%"},
        **{"guardrails-1-metric": "latency_ms", "guardrails-1-margin": "50"},
        **{"guardrails-2-metric": "", "guardrails-2-margin": ""},
    }
    draft = read_draft(posted(BLANK, typed), BLANK)
    assert (draft.traffic, draft.fallback) == (0.07, ["sku-1", "sku-2"])
    assert msgspec.to_builtins(draft.plan.settings()) == {
        "days": 14,
        "users": 40_000,
        "alpha": 0.01,
        "expected_lift": 0.025,
        "guardrails": {"clicks_all": 0.05, "latency_ms": 50},
    }


@pytest.mark.parametrize(
    ("field", "text", "said", "also"),
    [
        ("key", "home feed", "letters", {}),
        ("traffic", "120", "0 to 100", {}),
        ("traffic", "", "Give a number", {}),
        ("alpha", "0,050", "Give a number", {}),
        ("alpha", "5", "Give a number under 0.5.", {}),
        ("users", "40.000", "whole number", {}),
        ("users", "nan", "whole number", {}),
        ("days", "0", "a whole number of at least 1.", {}),
        ("days", "400", "366", {}),
        ("days", "", "Give a", {}),
        ("timeout_ms", "0", "a whole number of at least 1.", {}),
        ("window_days", "400", "366", {}),
        ("hypothesis", "x" * 2001, "2000", {}),
        ("fallback", "x" * 300, "256", {}),
        ("primary", "convrsion", "did you mean conversion", {}),
        ("control", "7", "Choose the control", {}),
        ("control", "0", "weight", {"arms-0-weight": "0"}),
        ("arms-1-arm", "control", "name of its own", {}),
        ("arms-1-weight", "-1", "of at least 0.", {}),
        ("arms-1-url", "host/path", "http://host", {}),
        ("arms-1-url", "http://host/", "holdout", {"arms-1-holdout": "y"}),
        ("design", "interleave", "leave `weight` out", {"arms-1-weight": "2"}),
        ("guardrails-0-metric", "nonsense", "no metric", {"guardrails-0-margin": "5"}),
        ("guardrails-0-margin", "", "how much worse", {"guardrails-0-metric": "revenue"}),
        ("guardrails-0-margin", "150", "under 100", {"guardrails-0-metric": "revenue"}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_is_beside_its_field(field, text, said, also):
    form = posted(BLANK, {field: text} | also)
    assert read_draft(form, BLANK) is None
    assert list(errors(form)) == [field]
    assert said in errors(form)[field]


def test_every_error_of_a_plan_shows_at_once():
    typed = {"primary": "convrsion", "alpha": "5", "window_days": "x", "users": "1"}
    form = posted(BLANK, typed)
    assert read_draft(form, BLANK) is None
    assert set(errors(form)) == set(typed)


def test_an_estimate_asks_for_what_it_lacks():
    form = posted(BLANK, {"guardrails-0-metric": "revenue", "guardrails-0-margin": "5"})
    assert read_question(form, read_draft(form, BLANK)) is None
    assert set(errors(form)) == {
        "expected_lift",
        "baseline-mean",
        "guardrails-0-mean",
        "guardrails-0-sd",
    }


def estimated(typed):
    form = posted(BLANK, typed)
    return answer(read_question(form, read_draft(form, BLANK)))


def test_an_interleaved_test_is_estimated_from_the_share_who_give_credit():
    typed = {"design": "interleave", "expected_lift": "4"}
    form = posted(BLANK, typed)
    assert read_question(form, read_draft(form, BLANK)) is None
    assert "on which the arms differ" in errors(form)["baseline-mean"]
    half, quarter = (estimated(typed | {"baseline-mean": share}) for share in ("50%", "25%"))
    assert "preference of +4.00% ships 80%" in half.sentences[0]
    assert quarter.users == pytest.approx(2 * half.users, abs=2)


@pytest.mark.parametrize(("daily_users", "fit"), [("3000", True), ("300", False)])
def test_users_that_do_not_fit_are_not_offered_as_the_plan(daily_users, fit):
    found = estimated({"baseline-mean": "5%", "expected_lift": "10", "daily_users": daily_users})
    assert found.plannable == fit
    assert ("do not fit" in " ".join(found.sentences)) != fit
