"""Each treatment against the bounds of one look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from armwise.results.decision import GuardrailStatus, Look
from armwise.results.effects import Estimate
from armwise.stats import summarise, two_sided_p
from armwise.verdict.evidence import (
    Evidence,
    GuardrailFinding,
    judge_guardrail,
    primary_evidence,
)
from armwise.verdict.observations import Snapshot
from armwise.verdict.rules import Criterion, Rules

# An early look's bound can be so far out that an interval that wide would say nothing.
_WIDEST_BOUND = 20


@dataclass(frozen=True, slots=True)
class Bounds:
    """The z that a look asks for.

    Shipping needs every guardrail to hold, so holding needs no correction for their number.
    One broken guardrail is enough to reject an arm, so breaking has to be corrected.
    """

    primary: float
    # Metric -> (to hold, to break).
    guardrails: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finding:
    """Where one treatment stands."""

    arm: str
    primary: Evidence
    bound: float
    guardrails: tuple[GuardrailFinding, ...] = ()

    @property
    def better(self) -> bool:
        """Shown better on the primary metric."""
        return self.primary.score >= self.bound

    @property
    def worse(self) -> bool:
        """Shown worse on the primary metric."""
        return self.primary.score <= -self.bound

    @property
    def can_ship(self) -> bool:
        """Better, with every guardrail shown to hold."""
        return self.better and len(self.guardrails_that("holds")) == len(self.guardrails)

    @property
    def ruled_out(self) -> bool:
        """Worse, or past a guardrail."""
        return self.worse or bool(self.guardrails_that("broken"))

    @property
    def estimate(self) -> Estimate:
        """The primary effect, with intervals that leave out 0 just when z passes the bound."""
        found = self.primary.found
        if found is None:
            return Estimate()
        result = summarise(found, two_sided_p(min(self.bound, _WIDEST_BOUND)))
        # Newcombe's interval only approximates Fisher's test, which is what decides.
        holds_zero = result.diff_ci is None or result.diff_ci[0] <= 0 <= result.diff_ci[1]
        contradicts = holds_zero == (self.better or self.worse)
        if self.primary.obstacle or self.bound > _WIDEST_BOUND or contradicts:
            return Estimate(diff=result.diff, lift=result.lift, p=result.p)
        return result

    def guardrails_that(self, status: GuardrailStatus) -> list[GuardrailFinding]:
        """The guardrails in one state."""
        return [guardrail for guardrail in self.guardrails if guardrail.result.status == status]


def examine(rules: Rules, snapshot: Snapshot, bounds: Bounds) -> list[Finding]:
    """Judge every treatment."""

    def guardrail(arm: str, criterion: Criterion) -> GuardrailFinding:
        to_hold, to_break = bounds.guardrails[criterion.metric]
        return judge_guardrail(rules, snapshot, arm, criterion, to_hold=to_hold, to_break=to_break)

    return [
        Finding(
            arm,
            primary_evidence(rules, snapshot, arm),
            bounds.primary,
            tuple(guardrail(arm, criterion) for criterion in rules.guardrails),
        )
        for arm in rules.treatments
    ]


def by_gain(findings: Sequence[Finding]) -> list[Finding]:
    """The largest estimated gain first."""
    return sorted(findings, key=lambda finding: -finding.primary.gain)


def as_look(
    snapshot: Snapshot,
    findings: Sequence[Finding],
    bounds: Bounds,
    share: float | None = None,
    held_back: Sequence[str] = (),
) -> Look:
    """A look as the report shows it."""
    return Look(
        at=snapshot.at,
        users=snapshot.total,
        share=share,
        z={finding.arm: finding.primary.z for finding in findings},
        bound=bounds.primary,
        effects={finding.arm: finding.estimate for finding in findings},
        held_back=list(held_back),
    )
