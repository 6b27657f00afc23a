"""An experiment's arms on the time before it started, beside what they did live."""

from collections.abc import Collection, Mapping

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.offline.backtesting.track_record import live_winner
from armwise.offline.scoring.results import About
from armwise.ranking.traits import TRAITS
from armwise.results.backtest import AgainstLive, ArmOutcome, Backtest, Entry, SavedPicks
from armwise.results.effects import Effect
from armwise.results.report import Report


def showing_arms(experiment: Experiment) -> list[str]:
    """The arms that have lists to score."""
    return [arm.name for arm in experiment.arms if not arm.holdout]


def check_arms(experiment: Experiment, named: Collection[str]) -> None:
    """Refuse an experiment that lacks a recommender for one of its arms."""
    if missing := [arm for arm in showing_arms(experiment) if arm not in named]:
        raise InputError(
            f"the arm {missing[0]!r} has no recommender to score: give one under its name, "
            f"as in --recommender '{missing[0]}=module:factory'"
        )


def against_live(
    experiment: Experiment, entries: Mapping[str, Entry], about: Mapping[str, About], report: Report
) -> AgainstLive:
    """Each arm's offline and live lift over the control. A blind report has no live lift."""
    scores = _scores(experiment, entries)
    primary = report.metrics.get(report.primary)
    effects = (primary.effects or {}) if primary else {}
    arms = {}
    for arm in showing_arms(experiment):
        if arm != experiment.control:
            effect = effects.get(arm, Effect())
            live = effect.cuped or effect
            arms[arm] = ArmOutcome(
                offline_lift={
                    metric: own[arm] / base - 1 if (base := own.get(experiment.control)) else None
                    for metric, own in scores.items()
                },
                live_lift=live.lift,
                live_lift_ci=live.lift_ci,
            )
    return AgainstLive(
        experiment=experiment.key,
        checksum=experiment.checksum,
        control=experiment.control,
        primary=report.primary,
        blind=report.blind,
        verdict=report.decision.verdict,
        winner=live_winner(report),
        arms=arms,
        scores=scores,
        # What kind of items an arm shows is no claim that it will win.
        picks={
            metric: _pick(own, about[metric])
            for metric, own in scores.items()
            if len(own) > 1 and metric.partition("@")[0] not in TRAITS
        },
    )


def picks_to_save(backtest: Backtest, live: AgainstLive) -> SavedPicks:
    """The offline half of the comparison."""
    arms = {arm for own in live.scores.values() for arm in own}
    return SavedPicks(
        experiment=live.experiment,
        checksum=live.checksum,
        scores=live.scores,
        picks=live.picks,
        by_url=any(backtest.recommenders[arm].origin == "url" for arm in arms),
    )


def _scores(experiment: Experiment, entries: Mapping[str, Entry]) -> dict[str, dict[str, float]]:
    """Metric -> arm -> score, for the metrics that every arm has."""
    arms = showing_arms(experiment)
    scores: dict[str, dict[str, float]] = {}
    for arm in arms:
        for metric, score in entries[arm].scores.items():
            if score.value is not None:
                scores.setdefault(metric, {})[arm] = score.value
    return {metric: own for metric, own in scores.items() if len(own) == len(arms)}


def _pick(scores: Mapping[str, float], about: About) -> str | None:
    best = (max if about.better == "higher" else min)(scores.values())
    leaders = [arm for arm, score in scores.items() if score == best]
    return leaders[0] if len(leaders) == 1 else None
