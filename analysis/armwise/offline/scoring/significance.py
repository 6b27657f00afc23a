"""Whether one run beats another: tests and intervals, paired by user.

Smucker, Allan and Carterette (2007) compare these tests for retrieval.
"""

import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from armwise.errors import InputError
from armwise.files.names import suggest
from armwise.offline.scoring.results import ALPHA, About, Basis, Comparison
from armwise.offline.scoring.tally import Tallies, UserScores
from armwise.ranking.order import Floats

# Fewer resamples serve where there are very many users, for whom the t test is near exact.
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _MOST_DRAWS = 10_000, 1_000, 20_000_000
_DRAWS_AT_ONCE = 2_000_000
# Values that differ by less are equal but for rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Resampled:
    """A tally's totals and weights, summed over each bootstrap sample and each swapped set."""

    tally: UserScores
    drawn: Floats
    swapped: Floats


def pair_runs(names: Sequence[str], baseline: str | None, all_pairs: bool) -> list[tuple[str, str]]:
    """The (run, baseline) pairs to compare: by default, each other run with the first."""
    if baseline is not None and baseline not in names:
        raise InputError(
            f"the baseline {baseline!r} is none of the runs{suggest(baseline, names)}: "
            f"choose from {', '.join(names)}"
        )
    first, *others = sorted(names, key=lambda name: name != baseline)
    if all_pairs:
        return [(run, base) for base, run in itertools.combinations([first, *others], 2)]
    return [(run, first) for run in others]


def compare_runs(
    tallies: Tallies,
    metrics: Mapping[str, About],
    pairs: Sequence[tuple[str, str]],
    on: Basis,
    seed: int,
) -> list[Comparison]:
    """Each pair on each metric, corrected for the number of pairs."""
    if not pairs:
        return []
    from armwise.stats import holm  # SciPy is slow to load, and one run does not need it

    tested = [
        (metric, run, base)
        for metric in metrics
        for run, base in pairs
        if metric in tallies[run]
        and tallies[run][metric].value is not None
        and tallies[base][metric].value is not None
    ]
    keys = list(dict.fromkeys((run, metric) for metric, *pair in tested for run in pair))
    samples = dict(zip(keys, _resample([tallies[r][m] for r, m in keys], seed), strict=True))
    comparisons = []
    for metric, group in itertools.groupby(tested, key=lambda test: test[0]):
        sign = 1 if metrics[metric].better == "higher" else -1
        family = [
            _compare(metric, run, base, on, samples[run, metric], samples[base, metric], sign)
            for _, run, base in group
        ]
        t_tests = holm([one.p for one in family])
        randomised = holm([one.p_randomisation for one in family])
        for one, p, p_randomised in zip(family, t_tests, randomised, strict=True):
            ahead = one.run if sign * (one.diff or 0) > 0 else one.baseline
            # A run that wins by the same amount for every user has no t test.
            deciding = p_randomised if p is None else p
            better = ahead if deciding is not None and deciding < ALPHA else None
            comparisons.append(
                replace(one, p_adjusted=p, p_randomisation_adjusted=p_randomised, better=better)
            )
    return comparisons


def _compare(
    metric: str, run: str, baseline: str, on: Basis, ours: _Resampled, theirs: _Resampled, sign: int
) -> Comparison:
    a, b = ours.tally, theirs.tally
    gains = sign * (a.by_user - b.by_user)
    users = (a.weights > 0) | (b.weights > 0)
    diff = (a.value or 0) - (b.value or 0)
    counted = Comparison(
        metric=metric,
        run=run,
        baseline=baseline,
        on=on,
        users=int(users.sum()),
        diff=diff,
        wins=int((gains > _ROUNDING).sum()),
        ties=int((abs(gains) <= _ROUNDING).sum()),
        losses=int((gains < -_ROUNDING).sum()),
    )
    if min(np.count_nonzero(a.weights), np.count_nonzero(b.weights)) < 2:
        return replace(counted, reason="a test needs at least 2 users")
    low, high = np.nanquantile(
        a.finish(*ours.drawn) - b.finish(*theirs.drawn), [ALPHA / 2, 1 - ALPHA / 2]
    )
    p = _paired_t(a.only(users), b.only(users))
    return replace(
        counted,
        diff_ci=None if p is None else (float(low), float(high)),
        p=p,
        p_randomisation=_randomised(ours, theirs, diff),
        reason="the difference is the same for every user" if p is None else None,
    )


def _paired_t(a: UserScores, b: UserScores) -> float | None:
    """The paired t test, by the delta method where users weigh differently."""
    from scipy.special import stdtr

    def linearised(tally: UserScores) -> Floats:
        ratio = tally.totals.sum() / tally.weights.sum()
        values: Floats = ratio + (tally.totals - ratio * tally.weights) / tally.weights.mean()
        return values

    differences = linearised(a) - linearised(b)
    spread = differences.std(ddof=1)
    if spread <= _ROUNDING:
        return None
    t = differences.mean() / spread * np.sqrt(len(differences))
    return max(float(2 * stdtr(len(differences) - 1, -abs(t))), sys.float_info.min)


def _randomised(ours: _Resampled, theirs: _Resampled, diff: float) -> float:
    """How often swapping the two runs for a random half of the users gives as large a gap."""
    a, b = ours.tally, theirs.tally
    moved = theirs.swapped - ours.swapped
    gaps = a.finish(a.totals.sum() + moved[0], a.weights.sum() + moved[1]) - b.finish(
        b.totals.sum() - moved[0], b.weights.sum() - moved[1]
    )
    gaps = gaps[~np.isnan(gaps)]
    # The observed gap counts as one of them, so p is never 0 (Phipson and Smyth 2010).
    return float((1 + (abs(gaps) >= abs(diff) - _ROUNDING).sum()) / (1 + len(gaps)))


def _resample(tallies: Sequence[UserScores], seed: int) -> Iterator[_Resampled]:
    """All tallies share their samples of users, which makes each batch one matrix product."""
    if not tallies:
        return
    columns = np.array([column for t in tallies for column in (t.totals, t.weights)])
    users = columns.shape[1]
    resamples = min(max(_MOST_DRAWS // users, _FEWEST_RESAMPLES), _MOST_RESAMPLES)
    batch = max(_DRAWS_AT_ONCE // users, 1)
    random = np.random.default_rng(seed)
    drawn, swapped = np.empty((2, len(columns), resamples))
    for start in range(0, resamples, batch):
        size = min(batch, resamples - start)
        picks = random.integers(users, size=(size, users)) + users * np.arange(size)[:, None]
        counts = np.bincount(picks.ravel(), minlength=size * users).reshape(size, users)
        swaps = random.integers(2, size=(size, users), dtype=bool)
        drawn[:, start : start + size] = columns @ counts.T.astype(float)
        swapped[:, start : start + size] = columns @ swaps.T.astype(float)
    for index, tally in enumerate(tallies):
        rows = slice(2 * index, 2 * index + 2)
        yield _Resampled(tally, drawn[rows], swapped[rows])
