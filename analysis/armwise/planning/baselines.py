"""Simulated users, from each metric's mean and spread."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from armwise.errors import InputError
from armwise.metrics.metric import Metric
from armwise.model.definition import Definition
from armwise.model.values import MAX_MAGNITUDE
from armwise.planning.population import Outcomes, Population, judged_metrics
from armwise.planning.resampling import ROWS
from armwise.stats.moments import Floats

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?%?"
_BASELINE = re.compile(rf"(?:(.+?)\s*=\s*)?({_NUMBER})(?:\s*:\s*({_NUMBER}))?")


@dataclass(frozen=True, slots=True)
class Baseline:
    """A metric in the control arm. A share of users needs no standard deviation.

    For interleaving's `preference` it is the share of users who give either arm any credit.
    """

    mean: float
    sd: float | None = None

    def __str__(self) -> str:
        return f"{self.mean:g}" if self.sd is None else f"{self.mean:g} (sd {self.sd:g})"


# An invented shop, so that a definition can be tried before there is any data.
_EXAMPLE_SHOP = {
    "ctr": Baseline(0.02, 0.05),
    "clicks": Baseline(1, 2.5),
    "clicks_all": Baseline(2, 4),
    "uptake": Baseline(0.35),
    "revenue": Baseline(3, 21),
    "revenue_capped": Baseline(2.9, 18),
    "latency_ms": Baseline(40, 30),
    "latency_p95": Baseline(100, 150),
    "fallback_rate": Baseline(0.01, 0.07),
    "satisfaction": Baseline(4, 5),
    "preference": Baseline(0.25),
}
_EXAMPLE_RETENTION, _EXAMPLE_SHARE = Baseline(0.3), Baseline(0.05)


def parse_number(text: str, option: str) -> float:
    """A number such as 0.05 or 5%."""
    if not re.fullmatch(_NUMBER, text := text.strip()):
        raise InputError(f"{option} is {text!r}: give a number such as 0.05 or 5%")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def parse_baselines(texts: Iterable[str], primary: str) -> dict[str, Baseline]:
    """Read `[METRIC=]MEAN[:SD]`. Without a name it is the primary metric's."""
    baselines: dict[str, Baseline] = {}
    for text in texts:
        if (match := _BASELINE.fullmatch(text.strip())) is None:
            raise InputError(
                f"--baseline is {text!r}: write [METRIC=]MEAN[:SD], such as 5% or revenue=3.2:21"
            )
        name, mean, sd = match[1] or primary, match[2], match[3]
        if name in baselines:
            raise InputError(f"--baseline gives {name} twice")
        baselines[name] = Baseline(
            parse_number(mean, "--baseline"), parse_number(sd, "--baseline") if sd else None
        )
    return baselines


def simulated_users(
    definition: Definition, baselines: Mapping[str, Baseline], *, examples: bool = False
) -> Population:
    """Users with just these baselines, independent from one metric to the next.

    With `examples`, a metric that has no baseline takes that of an invented shop.
    """
    plan, names = definition.plan, judged_metrics(definition)
    paired = definition.design == "interleave"
    if unused := [name for name in baselines if name not in names]:
        raise InputError(f"--baseline names {unused[0]}, but the plan judges {', '.join(names)}")
    rng = np.random.default_rng(0)
    metrics, described = {}, []
    for metric in map(plan.metric, names):
        given = baselines.get(metric.name)
        baseline = given or (_example(metric) if examples else None)
        if baseline is None:
            form = "SHARE, for the users who give any credit" if paired else _form(metric)
            raise InputError(
                f"{metric.name} has no baseline: give --baseline {form}, "
                "or past data with --events or --history"
            )
        share = metric.binary or paired
        values = rng.permutation(
            _share(metric, baseline) if share else _amounts(metric, baseline, rng)
        )
        if paired:
            metrics[metric.name] = Outcomes(values, counted=values > 0).preferring(0, rng)
            words = f"credit from {baseline} of users"
        else:
            metrics[metric.name], words = Outcomes.of_all(values), f"{metric.name} {baseline}"
        described.append(words if given else f"{words} as an example only")
    return Population(f"baselines: {', '.join(described)}", metrics)


def _example(metric: Metric) -> Baseline | None:
    if metric.name in _EXAMPLE_SHOP or not metric.binary:
        return _EXAMPLE_SHOP.get(metric.name)
    return _EXAMPLE_RETENTION if metric.family == "retention" else _EXAMPLE_SHARE


def _form(metric: Metric) -> str:
    return f"{metric.name}={'SHARE' if metric.binary else 'MEAN:SD'}"


def _share(metric: Metric, baseline: Baseline) -> Floats:
    if not 1e-5 <= baseline.mean <= 1 - 1e-5 or baseline.sd is not None:
        raise InputError(
            f"the baseline of {metric.name} is {baseline}: give just a share between 0 and 1, "
            "such as 0.05 or 5%"
        )
    # A whole number of successes, among as many users as makes the share most exact.
    successes = math.ceil(baseline.mean * ROWS)
    return (np.arange(round(successes / baseline.mean)) < successes).astype(float)


def _amounts(metric: Metric, baseline: Baseline, rng: np.random.Generator) -> Floats:
    """Gamma-distributed: as with spend and clicks, the wider the spread the longer the tail."""
    mean, sd = baseline.mean, baseline.sd
    if sd is None or not (0 < mean <= MAX_MAGNITUDE and mean / 1e6 <= sd <= mean * 100):
        raise InputError(
            f"the baseline of {metric.name} is {baseline}: give {_form(metric)}, with a mean "
            "above 0 and a standard deviation per user of up to 100 times that"
        )
    values = rng.gamma((mean / sd) ** 2, size=ROWS)
    return np.asarray(mean + sd * (values - values.mean()) / values.std())
