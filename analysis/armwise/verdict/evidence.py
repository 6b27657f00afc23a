"""What one snapshot shows about one arm, on one metric."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import structs

from armwise.results.decision import Guardrail, GuardrailStatus
from armwise.results.effects import Interval
from armwise.results.record import LogLift
from armwise.stats import Contrast, Moments, contrast, contrast_with_zero
from armwise.stats.contrasts import FEW_USERS, widened_for_null
from armwise.verdict.observations import Snapshot
from armwise.verdict.rules import Criterion, Rules

MAX_SKEWNESS = 0.05
# Users in each arm before a guardrail that never varies is read at face value.
_MANY_USERS = 100

# Why a z cannot be held against a bound.
Obstacle = Literal["too_few", "skewed"]


@dataclass(frozen=True, slots=True)
class Evidence:
    """An arm against the control. `gain` and `score` are above 0 where the arm is better."""

    criterion: Criterion
    found: Contrast | None
    obstacle: Obstacle | None

    @property
    def z(self) -> float | None:
        """With the sign of the difference, and whether or not it can be judged."""
        return None if self.found is None else self.found.z

    @property
    def score(self) -> float:
        """The z to hold against a bound: 0 where the data cannot bear one."""
        if self.found is None or self.obstacle:
            return 0.0
        return self.criterion.sign * self.found.z

    @property
    def despite_skew(self) -> Contrast | None:
        """For where a skewed metric must still be read: with the larger of the two variances."""
        if self.found is None or self.obstacle == "too_few":
            return None
        return self.found.cautious() if self.obstacle else self.found

    @property
    def is_telling(self) -> bool:
        """A handful of buyers show no gain whatever the truth is."""
        return self.found is not None and not self.found.exact and not self.obstacle

    @property
    def gain(self) -> float:
        """The estimated improvement."""
        return 0.0 if self.found is None else self.criterion.sign * self.found.diff

    @property
    def log_lift(self) -> LogLift | None:
        """None unless both arms are above 0 and have enough users."""
        if self.found is None or self.obstacle == "too_few":
            return None
        control, arm = self.found.control, self.found.arm
        if min(control.mean, arm.mean) <= 0:
            return None
        error = math.sqrt(control.error / control.mean**2 + arm.error / arm.mean**2)
        return LogLift(math.log(arm.mean / control.mean), error) if 0 < error < 10 else None


@dataclass(frozen=True, slots=True)
class GuardrailFinding:
    """A guardrail's state, and what kept it from being judged."""

    result: Guardrail
    obstacle: Obstacle | None = None


def primary_evidence(rules: Rules, snapshot: Snapshot, arm: str) -> Evidence:
    """What a snapshot shows on the primary metric."""
    criterion = rules.primary
    moments = snapshot.moments(criterion.metric, arm)
    if rules.paired:
        found = contrast_with_zero(moments)
        return Evidence(criterion, found, _obstacle(found))
    control = snapshot.moments(criterion.metric, rules.control)
    found = _contrast(criterion, control, moments)
    if found is None or found.rests_on_a_constant:
        return Evidence(criterion, None, "too_few")
    found = widened_for_null(found, control, moments)
    return Evidence(criterion, found, _obstacle(found))


def judge_guardrail(
    rules: Rules,
    snapshot: Snapshot,
    arm: str,
    criterion: Criterion,
    *,
    to_hold: float,
    to_break: float,
    despite_skew: bool = False,
) -> GuardrailFinding:
    """Test an arm against the margin itself: it holds above z = `to_hold`, and so on."""
    control = snapshot.moments(criterion.metric, rules.control)
    treatment = snapshot.moments(criterion.metric, arm)
    result = Guardrail(
        metric=criterion.metric, arm=arm, margin=criterion.margin, status="undecided"
    )
    if status := _at_face_value(criterion, control, treatment):
        return GuardrailFinding(structs.replace(result, status=status))
    found = _contrast(criterion, control, treatment)
    if found is None or found.se == 0:
        return GuardrailFinding(result, "too_few")
    # Fisher's test has no margin, so small counts are approximated too, with care.
    obstacle = _obstacle(replace(found, exact=False))
    if found.exact or found.rests_on_a_constant or obstacle:
        found = found.cautious()
    if obstacle and not (despite_skew and obstacle == "skewed"):
        return GuardrailFinding(result, obstacle)
    score = criterion.sign * _against_margin(criterion, found).z
    status = "holds" if score >= to_hold else "broken" if score <= -to_break else "undecided"
    interval = _interval(criterion, found, to_hold)
    return GuardrailFinding(structs.replace(result, status=status, interval=interval))


def _contrast(criterion: Criterion, control: Moments, arm: Moments) -> Contrast | None:
    enough = min(control.n, arm.n) >= FEW_USERS
    found = contrast(control, arm, share=criterion.share, cuped=enough)
    # What history leaves unexplained can be far more skewed than the metric itself.
    if found and found.cuped and _obstacle(found):
        return contrast(control, arm, share=criterion.share)
    return found


def _obstacle(found: Contrast | None) -> Obstacle | None:
    if found is None:
        return "too_few"
    if found.exact:
        return None
    if min(found.control.n, found.arm.n) < FEW_USERS:
        return "too_few"
    return "skewed" if abs(found.skewness) >= MAX_SKEWNESS else None


def _limit(criterion: Criterion, control: float) -> float:
    """The worst value that a guardrail tolerates."""
    return control - criterion.sign * criterion.margin * (1 if criterion.absolute else abs(control))


def _against_margin(criterion: Criterion, found: Contrast) -> Contrast:
    """The arm against the worst tolerated value, which has its share of the control's error."""
    control, limit = found.control, _limit(criterion, found.control.mean)
    if criterion.absolute or control.mean == 0 or limit == 0:
        return replace(found, control=replace(control, mean=limit))
    return replace(found, control=control.scaled(limit / control.mean))


def _at_face_value(criterion: Criterion, control: Moments, arm: Moments) -> GuardrailStatus | None:
    """Settle a guardrail with no variance to test, such as a fallback that never happens."""
    if control.value is None or arm.value is None or min(control.n, arm.n) < _MANY_USERS:
        return None
    if arm.variance > 0:
        return None
    if criterion.better == "lower" and arm.value == 0 <= control.value:
        return "holds"
    # No clicks in either arm more likely means that none are logged than that none are lost.
    if control.variance > 0 or control.value == arm.value == 0:
        return None
    slack = criterion.sign * (arm.value - _limit(criterion, control.value))
    return "holds" if slack >= -1e-9 * abs(control.value) else "broken"


def _interval(criterion: Criterion, found: Contrast, z: float) -> Interval | None:
    """The margins that the test would not reject: for a lift, Fieller's interval."""
    if criterion.absolute:
        return found.diff - z * found.se, found.diff + z * found.se
    control, arm = found.control, found.arm
    known = control.mean**2 - z * z * control.error
    if control.mean <= 0 or known <= 0:
        return None
    centre = control.mean * arm.mean / known
    half = z * math.sqrt(arm.error * known + control.error * arm.mean**2) / known
    return centre - half - 1, centre + half - 1
