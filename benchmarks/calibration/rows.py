"""The kinds of experiment that are measured. All have the default plan, but for what they name."""

from dataclasses import dataclass, field, replace

import numpy as np

from armwise.model.experiment import Experiment
from benchmarks.calibration import analysts
from benchmarks.calibration.log import Log
from benchmarks.calibration.shop import Crowd, Outage, Shop, steady


@dataclass(frozen=True)
class Row:
    """Unless its shop says otherwise, 42,000 users enter over four weeks and 5% of them buy."""

    name: str
    shop: Shop = field(default_factory=Shop)
    primary: str = "conversion"
    guardrails: dict[str, float] = field(default_factory=dict)
    analyst: analysts.Analyst = analysts.leaves_it_alone
    # The day on which the verdict is read.
    read_on: int = 42
    # For the rows whose figures matter most.
    precise: bool = False

    @property
    def runs(self) -> int:
        """Impressions and clicks make a run three times as slow."""
        return 2000 if self.precise else 500 if self.shop.lists else 1000

    def simulate(self, seed: object) -> tuple[Experiment, Log]:
        """One run."""
        experiment = self.shop.experiment(primary=self.primary, guardrails=self.guardrails)
        return self.analyst(experiment, self.shop.simulate(seed))

    def scaled(self, factor: float) -> "Row":
        """With so many times the users."""
        return replace(self, shop=self.shop.scaled(factor))


def _fading(users: int, kept_daily: float) -> tuple[int, ...]:
    """Entrants of four weeks, where each day has a share of the day before's."""
    shares = kept_daily ** np.arange(28)
    return tuple((users * shares / shares.sum()).round().astype(int).tolist())


# The lifts that a fixed test of the same users finds 4 times in 5.
_LIFT, _REVENUE_LIFT, _CTR_LIFT, _FOUR_ARM_LIFT = 0.122, 0.2, 0.046, 0.203

_FOUR, _CANARY = (1, 1, 1, 1), (95, 5)
_FIVE = dict.fromkeys(("ctr", "clicks", "clicks_all", "uptake", "revenue"), 0.0)
_LISTS, _BOTS = Shop(lists=True), Shop(lists=True, bots=0.001)
_EARLY, _AT_ONCE = _fading(42_000, 0.783), (42_000,)
_WEEKENDS = (1100,) * 5 + (2500,) * 2
_RAMP = (200,) * 7 + (800,) * 7 + (2500,) * 14
_SALE = (1,) * 11 + (5,) + (1,) * 30
_BETTER = Shop(crowds=steady(_LIFT))
_MAILING = Shop(crowds=(Crowd(_AT_ONCE),), haste=(2, 2))


def _better(daily: tuple[int, ...]) -> tuple[Crowd]:
    return (Crowd(daily, lift=_LIFT),)


EQUAL = (
    Row("Two arms", precise=True),
    Row("Two arms", primary="revenue"),
    Row("Two arms", _LISTS, "ctr"),
    Row("Four arms", Shop(weights=_FOUR), "revenue"),
    Row("95/5 split", Shop(weights=_CANARY), "revenue"),
    Row("95/5 split", Shop(weights=_CANARY, lists=True), "uptake"),
    Row("Bots", _BOTS, "ctr"),
    Row("Bots", _BOTS, "clicks"),
    Row("Five guardrails with no margin", _LISTS, guardrails=_FIVE),
    Row("Everyone enters on the first day", Shop(crowds=(Crowd(_AT_ONCE),))),
    Row("One arm only buys sooner", Shop(haste=(1, 1.5))),
    Row("Stopped at the first p < 0.05", analyst=analysts.stops_when_significant),
    Row("Stopped on the best day", analyst=analysts.stops_on_the_best_day),
    Row("Paused after each bad week", analyst=analysts.pauses_after_bad_weeks),
)

BETTER = (
    Row("Two arms", _BETTER, precise=True),
    Row("Two arms", Shop(crowds=steady(_REVENUE_LIFT)), "revenue"),
    Row("Two arms", replace(_LISTS, click_lift=_CTR_LIFT), "ctr"),
    Row("Four arms", Shop(crowds=steady(_FOUR_ARM_LIFT), weights=_FOUR)),
    Row("A 5% guardrail", replace(_BETTER, lists=True), guardrails={"clicks_all": 0.05}),
    Row("82% enter in the first week", Shop(crowds=_better(_EARLY)), precise=True),
    Row(
        "Everyone enters on the first day",
        replace(_MAILING, crowds=_better(_AT_ONCE)),
        precise=True,
    ),
    Row("Busy weekends", Shop(crowds=_better(_WEEKENDS * 4), busy=(1,) * 5 + (2.5,) * 2)),
    Row("Traffic ramps up", Shop(crowds=_better(_RAMP))),
    Row("A one-day sale", Shop(crowds=steady(0.12), busy=_SALE)),
    Row("Repeat orders come in bursts", replace(_BETTER, bursts=True)),
    Row("A large gain", Shop(crowds=steady(0.25))),
    Row(
        "A fifth of all orders come back",
        Shop(crowds=steady(0.25), refunds=(0.2, 0.2), refund_days=(3, 21)),
        "revenue",
        read_on=90,
    ),
    Row(
        "A 30-day window, and a day lost in all arms",
        replace(_BETTER, window=30, outage=Outage(days=1)),
        read_on=63,
    ),
)

_REGULARS = (Crowd(_fading(15_000, 0.5), 0.1, 0.25), Crowd((3750,) * 28, 0.04, -0.15))
_NOVELTY = (Crowd((1500,) * 7, lift=0.3), Crowd((0,) * 7 + (1500,) * 21, lift=-0.1))

# The second arm gains nothing in any of these.
MISLEADING = (
    Row("Regulars enter first and gain; the rest lose more", Shop(crowds=_REGULARS)),
    Row("The first week's entrants gain; later ones lose as much", Shop(crowds=_NOVELTY)),
    Row("The control's orders are lost for four days", Shop(outage=Outage(days=4, arm=0))),
    Row("The control's orders are lost from day 10 on", Shop(outage=Outage(99, start=10, arm=0))),
    Row("The control's orders are lost for one day", Shop(outage=Outage(days=1, arm=0))),
    Row(
        "Half of the control's orders are lost from day 10 on",
        Shop(outage=Outage(days=99, start=10, arm=0, share_lost=0.5)),
    ),
    Row(
        "Half of the control's orders are lost for four days",
        Shop(outage=Outage(days=4, arm=0, share_lost=0.5)),
    ),
    Row(
        "Everyone enters at once; the control's third day is lost",
        replace(_MAILING, outage=Outage(days=1, start=2, arm=0)),
    ),
    Row(
        "Everyone enters at once; the control's first day is lost",
        replace(_MAILING, outage=Outage(days=1, start=0, arm=0)),
    ),
    Row(
        "One arm buys sooner, and orders stop on day 8",
        Shop(haste=(1, 3), outage=Outage(days=99, start=8)),
    ),
    Row("More sign-ins link more history", Shop(sign_ins=(0.2, 0.6), past_elsewhere=0.8)),
    Row(
        "More sign-ins link more orders",
        Shop(sign_ins=(0.3, 0.6), past_elsewhere=0.4, orders_elsewhere=0.4),
    ),
    Row(
        "40% more orders, and as many come back",
        Shop(crowds=steady(0.4), refunds=(0, 0.4 / 1.4)),
        "revenue",
        read_on=90,
    ),
    Row("The control falls back 40% of the time", replace(_LISTS, fallbacks=(0.4, 0))),
)

HEADLINE = (
    Row("True lifts have a standard deviation of 5%", Shop(lift_spread=0.05), precise=True),
)
