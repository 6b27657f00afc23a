"""The analysis plan: how an experiment will be judged, and what else its report shows."""

from difflib import get_close_matches
from typing import Annotated, Any

import msgspec

from armwise.errors import InputError
from armwise.metrics.catalogue import INTERLEAVING, built_in, catalogue
from armwise.metrics.metric import Metric
from armwise.model.filters import FieldName
from armwise.model.own_metrics import OwnMetric, OwnName, WindowDays
from armwise.model.values import Amount, Label, Number

_DEFAULT_PRIMARY = "conversion"
_PREFERENCE = INTERLEAVING[0].name
_OF_A_VERDICT = frozenset({"days", "users", "window_days", "blind"})
# These cannot touch the verdict, and nor can a metric that is not judged.
_UNFROZEN = ("segments", "cutoff", "liked", "expected_lift", "catalogue_size")
# The metrics of items. Stored plans used these names before they came, so a plan's own wins.
ITEM_METRICS = frozenset({"diversity", "novelty", "popularity", "long_tail"})

Currency = Annotated[str, msgspec.Meta(pattern=r"\S", max_length=20)]
Rate = Annotated[float, msgspec.Meta(ge=1e-9, le=1e9)]


class Plan(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The primary metric, the guardrails and the rules of the verdict."""

    primary: Label = _DEFAULT_PRIMARY
    # How many days of entrants the test takes, pauses not counted. `users` replaces it.
    days: Annotated[int, msgspec.Meta(ge=1, le=366)] = 28
    users: Annotated[int, msgspec.Meta(ge=2, le=10**12)] | None = None
    # Metric -> how much worse is tolerated: relative, but latency in ms.
    guardrails: Annotated[dict[str, Amount], msgspec.Meta(max_length=20)] = {}
    window_days: WindowDays = 7
    alpha: Annotated[float, msgspec.Meta(ge=1e-6, lt=0.5)] = 0.05
    cutoff: Annotated[int, msgspec.Meta(ge=1, le=500)] = 10
    liked: Number = 4
    blind: bool = False
    # At each look, the treatments that trail are dropped, so that the others get their users.
    drop_losers: bool = False
    expected_lift: Annotated[float, msgspec.Meta(gt=-1, le=1000)] | None = None
    catalogue_size: Annotated[int, msgspec.Meta(ge=1, le=10**12)] | None = None
    # Exposure attributes by which the primary effect is broken down.
    segments: Annotated[list[FieldName], msgspec.Meta(max_length=10)] = []
    metrics: Annotated[dict[OwnName, OwnMetric], msgspec.Meta(max_length=20)] = {}
    # What money is shown in: by default, the commonest currency of the users' orders.
    currency: Currency | None = None
    # Currency -> what one unit of it is worth in `currency`.
    rates: Annotated[dict[Currency, Rate], msgspec.Meta(max_length=200)] = {}

    def __post_init__(self) -> None:
        self._tidy_currencies()
        for name in self.metrics:
            if name not in ITEM_METRICS and built_in(name, self.cutoff):
                raise InputError(f"`metrics` declares {name!r}, which is built in: rename it")
        self._check_judged(self.primary, "primary")
        for name, margin in self.guardrails.items():
            metric = self._check_judged(name, "guardrails")
            if metric.better == "higher" and margin >= 1:
                raise InputError(
                    f"`guardrails` lets {name} fall by {margin:.0%}, so it could never break: "
                    "give a share, such as 0.05 for 5%"
                )

    def _tidy_currencies(self) -> None:
        """Events keep their currency in upper case, so no other spelling would match one."""
        rates = {currency.strip().upper(): rate for currency, rate in self.rates.items()}
        if len(rates) < len(self.rates):
            raise InputError("`rates` has one currency twice, in different letter case")
        self.rates, self.currency = rates, self.currency and self.currency.strip().upper()
        if self.currency and rates.get(self.currency, 1) != 1:
            raise InputError(f"`rates` converts to {self.currency}, so its own rate can only be 1")

    def _check_judged(self, name: str, field: str) -> Metric:
        metric = self.metric(name, field)
        if metric.describes:
            raise InputError(
                f"`{field}` names {name}, which only describes: it cannot show that an arm is "
                "better. Choose a metric such as conversion, revenue or clicks_all"
            )
        return metric

    def metric(self, name: str, field: str = "metric") -> Metric:
        """The metric of that name, built in or the plan's own."""
        if name in self.metrics:
            return self.metrics[name].as_metric(name)
        if metric := built_in(name, self.cutoff):
            return metric
        names = [*(metric.name for metric in catalogue(self.cutoff)), *self.metrics]
        tidied = name.strip().lower()
        close = [tidied] if built_in(tidied, self.cutoff) else get_close_matches(tidied, names, 1)
        advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"
        raise InputError(f"`{field}` names {name!r}, which is no metric: {advice}")

    def primary_for(self, design: str) -> str:
        """The name of the metric that the verdict rests on."""
        return _PREFERENCE if design == "interleave" else self.primary

    def check_design(self, design: str, holdout_control: bool = False) -> None:
        """Refuse a plan that the design could never judge."""
        if design != "split" and self.drop_losers:
            raise InputError(f'`plan.drop_losers` cannot be used with `design` "{design}"')
        if design == "holdback" and (unused := self.settings().keys() & _OF_A_VERDICT):
            raise InputError(
                f"a holdback has no window, end or verdict: leave `plan.{min(unused)}` out"
            )
        if design == "interleave":
            if self.primary not in (_DEFAULT_PRIMARY, _PREFERENCE) or self.guardrails:
                raise InputError(
                    '`design` "interleave" is judged on `preference` alone: leave `plan.primary` '
                    "and `plan.guardrails` out, and test those in a split test"
                )
            return
        for name in self.judged:
            if name == _PREFERENCE:
                raise InputError(f'`plan` names {name}, which needs `design` = "interleave"')
            if holdout_control and self.metric(name).of_slates:
                raise InputError(
                    f"`plan` names {name}, but the control is a holdout and has no slates: "
                    "choose a metric such as conversion, revenue or clicks_all"
                )

    def settings(self) -> dict[str, Any]:
        """The fields that are off their default, so that a new field changes no old checksum."""
        defaults = msgspec.structs.asdict(Plan())
        return {k: v for k, v in msgspec.structs.asdict(self).items() if v != defaults[k]}

    @property
    def judged(self) -> list[str]:
        """The names of the primary metric and the guardrails."""
        return [self.primary, *self.guardrails]

    def frozen_settings(self) -> dict[str, Any]:
        """Those that decide the verdict, but for `currency` and `rates`, which may be completed."""
        apart = (*self._unfrozen, "metrics", "currency", "rates")
        frozen = {k: v for k, v in self.settings().items() if k not in apart}
        return frozen | self._own_metrics(judged=True)

    def unfrozen_settings(self) -> dict[str, Any]:
        """Those that may be changed at any time."""
        unfrozen = {k: v for k, v in self.settings().items() if k in self._unfrozen}
        return unfrozen | self._own_metrics(judged=False)

    @property
    def _unfrozen(self) -> list[str]:
        judges_items = ITEM_METRICS.difference(self.metrics).intersection(self.judged)
        return [name for name in _UNFROZEN if not (name == "liked" and judges_items)]

    def _own_metrics(self, *, judged: bool) -> dict[str, Any]:
        """Where a metric came from is no part of what it measures."""
        metrics = {
            name: msgspec.structs.replace(metric, shared=False)
            for name, metric in self.metrics.items()
            if (name in self.judged) == judged
        }
        return {"metrics": metrics} if metrics else {}
