"""The lift to expect from each arm, which is what a report leads with."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from armwise.results.decision import Forecast
from armwise.stats.shrinkage import Prior
from armwise.verdict.doubts import Doubt
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.variations import together


def sound_users(
    rules: Rules, now: Observations, cutoff: datetime, doubts: Sequence[Doubt]
) -> Subset:
    """The entrants by a cutoff, less what is in doubt: a doubt can inflate a lift that survives."""
    without = together([doubt.variations[0] for doubt in doubts if doubt.variations])
    # A bound on diversity is no estimate of it.
    without = replace(without, uncategorised=None)
    sound = without.subset(rules.primary, cutoff)
    if 2 * sum(now.users(sound).values()) < sum(now.users(Subset(entered_by=cutoff)).values()):
        return without.subset(rules.primary, cutoff, everyone=True)
    return sound


def forecasts(rules: Rules, snapshot: Snapshot, prior: Prior) -> dict[str, Forecast]:
    """For each treatment that has a lift on these users."""
    found = {}
    for arm in rules.treatments:
        if measured := primary_evidence(rules, snapshot, arm).log_lift:
            lift, interval = prior.shrink(measured, rules.alpha)
            rise = prior.chance_of_a_rise(measured)
            found[arm] = Forecast(
                lift=lift,
                lift_ci=interval,
                measured=math.expm1(measured.value),
                users=snapshot.total,
                fitted_to=prior.fitted_to,
                chance_better=rise if rules.primary.better == "higher" else 1 - rise,
            )
    return found
