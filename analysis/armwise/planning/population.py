"""The users that a plan is worked out on, whether simulated or from the past."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.model.definition import Definition
from armwise.stats import Moments
from armwise.stats.moments import Floats
from armwise.verdict import Criterion

# A lift on a share moves whole users. With fewer than this, rounding would be a tenth of it.
_FEWEST_MOVED = 5


@dataclass(frozen=True, slots=True)
class Outcomes:
    """One metric, with an entry per user. The variables are those of `Moments`."""

    numer: Floats
    # Whether the user counts for the metric, as one who gave no rating does not.
    counted: NDArray[np.bool_]
    denom: Floats | None = None
    numer_covariate: Floats | None = None

    @classmethod
    def of_all(cls, numer: Floats) -> Self:
        """A plain mean, for which everyone counts."""
        return cls(numer, np.ones(len(numer), dtype=bool))

    @property
    def variables(self) -> dict[str, Floats]:
        """Those that the metric has, by name."""
        named = {"numer": self.numer, "denom": self.denom, "numer_covariate": self.numer_covariate}
        return {name: values for name, values in named.items() if values is not None}

    @property
    def moments(self) -> Moments:
        """Over the users who count."""
        return Moments.from_arrays(**{k: v[self.counted] for k, v in self.variables.items()})

    def take(self, rows: NDArray[np.int64]) -> Self:
        """These users, in this order."""
        taken = {name: values[rows] for name, values in self.variables.items()}
        return type(self)(counted=self.counted[rows], **taken)

    def lifted(self, criterion: Criterion, lift: float, rng: np.random.Generator) -> Self:
        """The same users under a better arm: more of them succeed, or each value is scaled."""
        if not criterion.share:
            return replace(self, numer=self.numer * (1 + lift))
        moved = round(abs(lift) * self.numer[self.counted].sum())
        if moved < _FEWEST_MOVED:
            raise InputError(
                f"{criterion.metric} is too rare to simulate a lift of {lift:.2%}: "
                "`armwise plan` can still work out the users"
            )
        candidates = np.flatnonzero(self.counted & (self.numer == (lift < 0)))
        numer = self.numer.copy()
        numer[rng.permutation(candidates)[:moved]] = lift > 0
        return replace(self, numer=numer)

    def preferring(self, preference: float, rng: np.random.Generator) -> Self:
        """Interleaving's scores with this mean. Users who favoured neither arm still do not."""
        decided = rng.permutation(np.flatnonzero(self.counted & (self.numer != 0)))
        lead = preference * self.counted.sum()
        if 0 < lead < 2 * _FEWEST_MOVED:
            raise InputError(
                f"too few users give credit to simulate a preference of {preference:.2%}: "
                "`armwise plan` can still work out the users"
            )
        in_favour, odd = divmod(len(decided) + round(lead), 2)
        numer = self.numer.copy()
        numer[decided] = np.where(np.arange(len(decided)) < in_favour, 1, -1)
        numer[decided[in_favour : in_favour + odd]] = 0  # or the mean would be one user out
        return replace(self, numer=numer)


@dataclass(frozen=True, slots=True)
class Population:
    """The same users on each metric that the verdict rests on."""

    # Where they came from, in words that follow "From".
    source: str
    metrics: Mapping[str, Outcomes]
    # New users a day, before `traffic` lets a share of them in.
    daily_users: float | None = None


def judged_metrics(definition: Definition) -> list[str]:
    """The metrics that a population needs for this definition, the primary one first."""
    plan = definition.plan
    return list(dict.fromkeys((plan.primary_for(definition.design), *plan.guardrails)))
