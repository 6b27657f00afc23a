from datetime import timedelta

import msgspec
import pytest

from armwise.model.experiment import Experiment
from armwise_service.telemetry.gauges import experiment_samples
from tests.render import courses
from tests.support.logs import at, experiment


def series(report, name, now=None, **fields):
    """The labels and value of each sample with this name."""
    defined = msgspec.convert(experiment(**fields), Experiment)
    samples = experiment_samples(defined, report, now or report.as_of)
    return [(of, value) for found, of, value in samples if found == name and value is not None]


def test_the_verdicts_series_names_the_arm_to_ship():
    shown = [labels for labels, value in series(courses.four_arms(), "report_verdict") if value]
    assert shown == [{"experiment": "feed", "verdict": "ship", "arm": "c"}]


def test_each_arm_has_its_forecast_and_a_finished_test_no_outlook():
    report = courses.four_arms()

    def by_arm(name):
        return {labels["arm"]: value for labels, value in series(report, name)}

    assert by_arm("report_forecast_measured") == pytest.approx({"b": 0, "c": 0.7, "d": 0.3})
    lower, lift, upper = (by_arm(f"report_forecast{end}")["c"] for end in ("_lower", "", "_upper"))
    assert 0 < lower < lift < 0.7 < upper
    assert series(report, "report_detectable") == []


def test_a_withdrawal_long_after_the_stop_is_still_shown_for_30_days():
    report, name = courses.withdrawn(), "report_withdrawn_timestamp_seconds"
    when, stop = report.decision.withdrawn, at(16)
    assert series(report, name, when + timedelta(days=29), stop=stop) == [
        ({"experiment": "feed"}, when.timestamp())
    ]
    assert series(report, name, when + timedelta(days=31), stop=stop) == []
    assert series(courses.futile(), "report_blind", when + timedelta(days=29), stop=stop) == []
