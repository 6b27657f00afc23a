"""The events that the shop's app would have sent, before and during an experiment."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np

from armwise.model.events import (
    BaseEvent,
    Click,
    Conversion,
    Exposure,
    Impression,
    Line,
    Survey,
    Visit,
)
from armwise.model.experiment import Experiment
from armwise_service.assignment.assigner import Assigner
from armwise_service.assignment.visitor import Visitor
from armwise_service.demo.shop import SURVEY_CHANCE, Shop, VisitOutcome
from armwise_service.demo.true_values import Slates

DAY = timedelta(days=1)
_DAYS_OF_HABIT = 14
# Short of a day, so that all of a visit falls in the day after exposure on which it began.
_LATEST_VISIT = timedelta(hours=20)


def past_clicks(shop: Shop, start: datetime, rng: np.random.Generator) -> list[Click]:
    """What every shopper browsed in the two months before the start: the recommenders' data."""
    return [
        Click(user=user, id=f"browse-{n}", item=item, time=start - rng.uniform(1, 60) * DAY)
        for user in shop.users
        for n, item in enumerate(shop.browse(user, 2 + rng.poisson(2), rng))
    ]


def reactions(
    shop: Shop, user: str, request: str, outcome: VisitOutcome, time: datetime | None
) -> Iterator[BaseEvent]:
    """The clicks and the order of a visit whose slate was shown at `time`; None means now."""
    for item in outcome.clicked:
        clicked = time and time + timedelta(seconds=20)
        yield Click(user=user, id=f"{request}-{item}", request=request, item=item, time=clicked)
    if outcome.bought:
        prices = shop.prices[shop.positions(outcome.bought)].tolist()
        lines = [
            Line(item=item, price=price, category=shop.category(item))
            for item, price in zip(outcome.bought, prices, strict=True)
        ]
        paid = time and time + timedelta(minutes=5)
        yield Conversion(
            user=user, id=request, order=request, lines=lines, currency="EUR", time=paid
        )


def simulate_history(
    shop: Shop,
    experiment: Experiment,
    slates: Mapping[str, Slates],
    entries: Mapping[str, datetime],
    until: datetime,
    rng: np.random.Generator,
) -> Iterator[BaseEvent]:
    """Each user's events from two weeks before their entry, in the arm that bucketing gives."""
    assigner = Assigner(experiment)
    checksum = experiment.checksum
    for user, entry in entries.items():
        arm = assigner.assign(Visitor.of(user), entry).arm.name
        items = slates[arm][user]
        yield from _habits(shop, user, entry, rng)
        attributes = {"device": shop.device(user)}
        days = np.arange(1, (until - entry - _LATEST_VISIT - timedelta(hours=1)).days + 1)
        returns = days[rng.random(len(days)) < shop.return_chance(user, items)].tolist()
        for day in [0, *returns]:
            time = entry + day * DAY + (rng.random() * _LATEST_VISIT if day else timedelta())
            request = f"{user}-day-{day}"
            yield Exposure(
                user=user,
                id=request,
                time=time,
                experiment=experiment.key,
                arm=arm,
                checksum=checksum,
                attributes=attributes,
            )
            if items:
                yield _impression(user, experiment, request, items, time, rng)
            yield from reactions(shop, user, request, shop.visit(user, items, rng), time)
        if rng.random() < SURVEY_CHANCE:
            score = 1 + int(rng.binomial(4, shop.praise_chance(user, items)))
            yield Survey(user=user, id="survey", value=score, time=entry + timedelta(minutes=10))


def _habits(
    shop: Shop, user: str, entry: datetime, rng: np.random.Generator
) -> Iterator[BaseEvent]:
    """Visits and orders before exposure, which let the report explain away some noise."""
    came = rng.random(_DAYS_OF_HABIT) < shop.return_chance(user, [])
    for day in (np.flatnonzero(came) + 1).tolist():
        time = entry - day * DAY + rng.random() * _LATEST_VISIT
        request = f"{user}-before-{day}"
        yield Visit(user=user, id=request, time=time)
        yield from reactions(shop, user, request, shop.visit(user, [], rng), time)


def _impression(
    user: str,
    experiment: Experiment,
    request: str,
    items: Sequence[str],
    time: datetime,
    rng: np.random.Generator,
) -> Impression:
    return Impression(
        user=user,
        id=request,
        time=time,
        experiment=experiment.key,
        placement=experiment.placements[time.second % len(experiment.placements)],
        request=request,
        items=list(items),
        latency_ms=round(rng.lognormal(2.5, 0.4), 1),
        fallback=False,
    )
