"""What an admin can do to an experiment from its page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise_service.console.form_fields import read_percent
from armwise_service.console.state import runtime
from armwise_service.experiments import lifecycle

Answers = Mapping[str, str]


@dataclass(frozen=True)
class Command:
    """A button, and the change that confirming it makes. Its text is in confirm.html."""

    label: str
    done: str
    offered: Callable[[Experiment], bool]
    apply: Callable[[Experiment, datetime, Answers], Experiment]
    # Whether it is refused once someone else has changed what its page showed.
    guarded: bool = True


def _ramp(current: Experiment, now: datetime, answers: Answers) -> Experiment:
    traffic = read_percent(answers.get("traffic", ""))
    if traffic is None or not current.traffic < traffic <= 1:
        raise InputError(f"Give a percentage above {current.traffic * 100:g} and up to 100.")
    return _with_traffic(current, now, traffic)


def _lower(current: Experiment, now: datetime, answers: Answers) -> Experiment:
    traffic = read_percent(answers.get("traffic", ""))
    if traffic is None or not 0 <= traffic < current.traffic:
        raise InputError(f"Give a percentage from 0 and under {current.traffic * 100:g}.")
    return _with_traffic(current, now, traffic)


def _with_traffic(current: Experiment, now: datetime, traffic: float) -> Experiment:
    return lifecycle.update(current, replace(lifecycle.as_of(current, now), traffic=traffic), now)


def _ship(current: Experiment, now: datetime, answers: Answers) -> Experiment:
    if "arm" not in answers:
        raise InputError("Choose the arm that everyone gets.")
    stored, everyone = runtime().storage.definitions.current.values(), "everyone" in answers
    return lifecycle.stop(current, now, answers["arm"], everyone=everyone, among=stored)


def _drop(current: Experiment, now: datetime, answers: Answers) -> Experiment:
    if "arm" not in answers:
        raise InputError("Choose the arm to switch off.")
    return lifecycle.drop(current, now, answers["arm"])


def _can_drop(experiment: Experiment) -> bool:
    has_more = len(experiment.drops) < len(experiment.arms) - 1
    return _is_live(experiment) and experiment.design == "split" and has_more


def _is_live(experiment: Experiment) -> bool:
    return experiment.state in ("running", "paused")


COMMANDS = {
    "start": Command(
        "Start", "Started.", lambda e: e.state == "draft", lambda e, now, _: lifecycle.start(e, now)
    ),
    "resume": Command(
        "Resume",
        "Resumed.",
        lambda e: e.state == "paused",
        lambda e, now, _: lifecycle.start(e, now),
    ),
    "ramp": Command("Ramp up", "Traffic raised.", lambda e: _is_live(e) and e.traffic < 1, _ramp),
    "lower": Command(
        "Ramp down", "Traffic lowered.", lambda e: _is_live(e) and e.traffic > 0, _lower
    ),
    # The kill switch, which nothing may hold up.
    "pause": Command(
        "Pause",
        "Paused.",
        lambda e: e.state == "running",
        lambda e, now, _: lifecycle.pause(e, now),
        guarded=False,
    ),
    "drop": Command("Drop an arm", "Dropped.", _can_drop, _drop),
    "unblind": Command(
        "Unblind",
        "Unblinded. The next report shows outcomes by arm.",
        lambda e: e.plan.blind and e.state != "draft" and e.unblinded is None,
        lambda e, now, _: lifecycle.unblind(e, now),
    ),
    "stop": Command(
        "Stop",
        "Stopped.",
        _is_live,
        lambda e, now, _: lifecycle.stop(e, now),
    ),
    "ship": Command(
        "Ship", "Shipped.", lambda e: e.state != "draft" and e.design != "holdback", _ship
    ),
}


def offered(experiment: Experiment) -> dict[str, Command]:
    """The commands that make sense in an experiment's state."""
    return {name: command for name, command in COMMANDS.items() if command.offered(experiment)}
