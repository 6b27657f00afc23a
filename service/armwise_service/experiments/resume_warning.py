"""The warning for someone who resumes an experiment that was found to do harm."""

from armwise.model.experiment import Experiment
from armwise.results.report import Report

# An HTTP header holds the warning, and there can be an alert for each arm and metric.
_MOST_QUOTED = 3


def resume_warnings(experiment: Experiment, report: Report | None) -> list[str]:
    """What to know before users get their arms again, going by the latest report."""
    raised = report.decision.harm if report else []
    if not (alerts := [alert for alert in raised if alert.arm not in experiment.dropped]):
        return []
    quoted = " ".join(alert.why for alert in alerts[:_MOST_QUOTED])
    more = " The report has more alerts." if len(alerts) > _MOST_QUOTED else ""
    return [
        f"This experiment has a harm alert, and resuming it exposes users again. {quoted}{more} "
        "Let it run only if the cause has been mended."
    ]
