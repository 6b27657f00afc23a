"""A definition run many times over, each run judged by the looks that judge a real one."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

import numpy as np

from armwise.model.definition import Definition
from armwise.planning.cohorts import Cohorts, RunSoFar
from armwise.planning.course import Course
from armwise.planning.population import Outcomes, Population
from armwise.planning.resampling import Columns, Resampler, fill
from armwise.planning.results import Scenario, Simulation
from armwise.planning.screening import may_end
from armwise.planning.setting import Setting
from armwise.planning.sizing import lift_found
from armwise.planning.timeline import Timeline
from armwise.results.decision import Verdict
from armwise.results.effects import Band
from armwise.results.record import RecordedLook
from armwise.stats.shrinkage import Prior
from armwise.verdict import take_look
from armwise.verdict.power import USUAL_POWER
from armwise.verdict.schedule import DAY

_EXAMPLE_USERS = 40_000
_BATCH = 100


@dataclass(frozen=True, slots=True)
class _Run:
    ending: RecordedLook
    # On all the users that the last look would take. Not finite where there is none.
    final_lift: float


def simulate(
    definition: Definition,
    population: Population,
    *,
    lift: float | None = None,
    users: int | None = None,
    daily_users: float | None = None,
    start: datetime | None = None,
    runs: int = 1000,
    seed: int = 0,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Simulation:
    """Run it with identical arms, and again with a lift in the smallest treatment.

    `users` replaces `plan.users`. The lift is by default the plan's `expected_lift`, or else what
    `size` says that the test can find.
    """
    setting = Setting.of(definition, population, daily_users, start)
    rules, users = setting.rules, users or definition.plan.users
    usual_pace = _EXAMPLE_USERS / Course(rules, 1).days
    course = setting.course_for(users) if users else Course(rules, setting.pace or usual_pace)
    lift = definition.plan.expected_lift if lift is None else lift
    lift = lift_found(setting, course.users, course.days, USUAL_POWER) if lift is None else lift
    setting.check_lift(lift)

    rng = np.random.default_rng(seed)
    alike, better = _users(setting, population, lift, rng)
    timeline = Timeline.of(course, {name: float(one.counted.mean()) for name, one in alike.items()})
    columns = Columns(alike)
    same = dict.fromkeys(rules.weights, Resampler(columns.of_users(alike), rng))
    improved = same | {setting.arm: Resampler(columns.of_users(better), rng)}

    results: tuple[list[_Run], list[_Run]] = ([], [])
    for done in range(0, runs, _BATCH):
        on_progress(done / runs)
        for found, sources in zip(results, (same, improved), strict=True):
            cohorts = Cohorts.draw(timeline, columns, sources, min(_BATCH, runs - done), rng)
            found += map(_Run, endings(cohorts), _final_lifts(cohorts, setting.arm))
    identical = _scenario(setting, 0.0, results[0])
    return Simulation(
        experiment=definition.key,
        design=definition.design,
        primary=rules.primary.metric,
        arm=setting.arm,
        rule="daily_looks",
        alpha=rules.alpha,
        source=population.source,
        runs=runs,
        seed=seed,
        users=users or course.users,
        daily_users=course.pace,
        days=course.days,
        false_positive_rate=round(
            identical.verdicts["ship"] + identical.verdicts["keep_control"], 12
        ),
        power=sum(run.ending.arm == setting.arm for run in results[1]) / runs,
        identical=identical,
        lifted=_scenario(setting, lift, results[1]),
    )


def endings(cohorts: Cohorts) -> Iterator[RecordedLook]:
    """The look that ends each run."""
    timeline = cohorts.timeline
    for run, worth_taking in enumerate(may_end(cohorts)):
        for look in np.flatnonzero(worth_taking).tolist():
            known = RunSoFar(cohorts, run, timeline.times[look])
            taken = take_look(timeline.course.rules, timeline.progress[:look], known)
            if taken and taken.verdict != "continue":
                yield taken
                break
        else:
            raise AssertionError("the last look gives a verdict")


def _users(
    setting: Setting, population: Population, lift: float, rng: np.random.Generator
) -> tuple[Mapping[str, Outcomes], Mapping[str, Outcomes]]:
    """The users to draw from, without the lift and with it."""
    primary = setting.rules.primary
    metrics = {name: population.metrics[name] for name in setting.spreads}
    # One order for metrics of equal length keeps each past user's values together.
    orders = {n: fill(n, rng) for n in sorted({len(metric.numer) for metric in metrics.values()})}
    metrics = {name: metric.take(orders[len(metric.numer)]) for name, metric in metrics.items()}
    judged = metrics[primary.metric]
    if setting.rules.paired:
        return (
            {primary.metric: judged.preferring(0, rng)},
            {primary.metric: judged.preferring(lift, rng)},
        )
    return metrics, metrics | {primary.metric: judged.lifted(primary, lift, rng)}


def _final_lifts(cohorts: Cohorts, arm: str) -> list[float]:
    rules = cohorts.timeline.course.rules
    sums = cohorts.sums[:, cohorts.timeline.cuts_for(rules.primary.metric)[-1]]
    mean = cohorts.columns.means(rules.primary.metric, sums)
    with np.errstate(all="ignore"):
        values = dict(zip(cohorts.arms, (mean("numer") / mean("denom")).T, strict=True))
        lifts = values[arm] if rules.paired else values[arm] / values[rules.control].clip(0) - 1
    return list(map(float, lifts))


def _scenario(setting: Setting, lift: float, runs: list[_Run]) -> Scenario:
    arm, verdicts = setting.arm, Counter(run.ending.verdict for run in runs)
    looks = [run.ending.look for run in runs]
    shipped = [run.ending for run in runs if run.ending.arm == arm]
    effects = [ending.look.effects[arm] for ending in shipped if ending.look.effects]
    measured = [ending.lifts[arm] for ending in shipped if arm in ending.lifts]
    return Scenario(
        lift=lift,
        verdicts={v: verdicts[v] / len(runs) for v in get_args(Verdict) if v != "continue"},
        median_users=round(np.median([look.users for look in looks])),
        median_days=float(np.median([(look.at - setting.start) / DAY for look in looks])),
        band=_band([run.final_lift for run in runs]),
        lift_when_shipped=_median([e.diff if setting.rules.paired else e.lift for e in effects]),
        forecast_when_shipped=_median(
            [Prior().shrink(one, setting.rules.alpha)[0] for one in measured]
        ),
    )


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _band(lifts: list[float]) -> Band | None:
    known = [lift for lift in lifts if np.isfinite(lift)]
    if len(known) < 0.99 * len(lifts):
        return None
    low, lower, centre, higher, high = np.quantile(known, (0.025, 0.16, 0.5, 0.84, 0.975)).tolist()
    return Band(centre=centre, central_68=(lower, higher), central_95=(low, high))
