"""What has been decided of an experiment. The service stores it, and nothing later rewrites it."""

from datetime import datetime

import msgspec

from armwise.results.decision import Decision, Guardrail, HarmAlert, Look, Verdict


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    """How far one judged metric had come at a look. Later bounds depend on nothing else."""

    # The look took the users who had entered by then.
    cutoff: datetime
    # Those of them who count for the metric.
    users: int
    share: float


class Folds(msgspec.Struct, frozen=True):
    """One arm's sums over fixed random groups of users. They give the error of a later change."""

    numerators: list[float]
    denominators: list[float]


class LogLift(msgspec.Struct, frozen=True):
    """The logarithm of arm over control, with its standard error."""

    value: float
    error: float


class RecordedLook(msgspec.Struct, frozen=True, kw_only=True):
    """A look with all that follows from it."""

    look: Look
    progress: dict[str, Progress]
    verdict: Verdict
    arm: str | None = None
    why: str
    guardrails: list[Guardrail] = []
    # With a verdict: the primary metric's lift by arm, to which later tests' prior is fitted.
    lifts: dict[str, LogLift] = {}
    # With a verdict that rests on the primary metric: the control, and the arms that decided it.
    folds: dict[str, Folds] = {}


class Withdrawal(msgspec.Struct, frozen=True, kw_only=True):
    """Later events took away what a verdict rested on."""

    at: datetime
    why: str


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An experiment's looks and harm alerts. It names no user."""

    looks: list[RecordedLook] = []
    harm: list[HarmAlert] = []
    withdrawal: Withdrawal | None = None
    # A verdict that release 0.1 gave under its own rule. No look follows it.
    earlier: Decision | None = None

    @property
    def verdict(self) -> Verdict:
        """The verdict as it was given, whether or not it was withdrawn since."""
        if self.earlier:
            return self.earlier.verdict
        return self.looks[-1].verdict if self.looks else "continue"

    @property
    def lifts(self) -> list[LogLift]:
        """What a finished test measured, unless that was withdrawn."""
        return list(self.looks[-1].lifts.values()) if self.looks and not self.withdrawal else []

    def followed_by(self, later: "Record") -> "Record":
        """Both as one. Where two workers recorded the same thing, this one's stands."""
        earlier = self.earlier or (None if self.looks else later.earlier)
        looks = list(self.looks)
        for new in [] if earlier else later.looks:
            if not looks or (looks[-1].verdict == "continue" and new.look.at > looks[-1].look.at):
                looks.append(new)
        known = {(alert.arm, alert.metric) for alert in self.harm}
        return Record(
            looks=looks,
            harm=self.harm + [a for a in later.harm if (a.arm, a.metric) not in known],
            withdrawal=self.withdrawal or later.withdrawal,
            earlier=earlier,
        )

    def until(self, moment: datetime) -> "Record":
        """As it stood at a moment."""
        earlier = self.earlier
        if earlier and earlier.looks and earlier.looks[-1].at > moment:
            past = [look for look in earlier.looks if look.at <= moment]
            why = "It had no verdict yet."
            earlier = Decision(verdict="continue", why=why, rule=earlier.rule, looks=past)
        withdrawn = self.withdrawal and self.withdrawal.at <= moment
        return Record(
            looks=[taken for taken in self.looks if taken.look.at <= moment],
            harm=[alert for alert in self.harm if (alert.at or moment) <= moment],
            withdrawal=self.withdrawal if withdrawn else None,
            earlier=earlier,
        )
