"""Seeded logs in which everything that can go wrong with an event does, often."""

import random

from tests.support.logs import KEY, at, click, event, exposure, identify, impression, purchase

ITEMS = "pqrstuv"


def messy_log(seed, people=150):
    rng = random.Random(seed)
    events = [e for person in range(people) for e in _person(rng, person, people)]
    for number, e in enumerate(events):
        e["id"] = str(number)
        # Never equal, so that no rule on ties has to choose.
        delay = rng.choice([0, 0, 0, 0, 0.9, 1.9, 2.1, 5, 11]) + number * 1e-8
        e["received"] = e["time"] + (at(delay) - at(0))
    for e in rng.sample(events, len(events) // 10):
        # A retry for which the service filled in a later time.
        later = at(rng.uniform(0.01, 4)) - at(0)
        events.append(e | {"time": e["time"] + later, "received": e["received"] + later})
    rng.shuffle(events)
    return events


def _person(rng, person, people):
    ids = [f"user-{person}", *(f"cookie-{person}-{n}" for n in range(rng.choice([0, 0, 1, 2])))]
    first, arm = rng.randrange(-4, 48) / 4, rng.choice("ab")

    def when():
        # On a grid, so that events often fall on the very ends of windows.
        return first + rng.choice([rng.randrange(-4, 16), rng.randrange(-70, 70)]) / 4

    def who():
        return rng.choice(ids)

    yield exposure(who(), arm, first)
    for _ in range(rng.randrange(3)):
        yield exposure(who(), rng.choice([arm, arm, "a", "b"]), when(), experiment=_whose(rng))
    for alias in ids[1:]:
        # Some chains, circles and aliases that two people claim.
        for _ in range(rng.choice([1, 1, 2])):
            yield identify(
                rng.choice([*ids, ids[0], f"user-{rng.randrange(people)}"]), alias, when()
            )
        if rng.random() < 0.15:
            yield identify(alias, ids[0], when())
    for number in range(rng.randrange(6)):
        yield from _slate(rng, who, when(), f"request-{person}-{number}")
    for _ in range(rng.randrange(3)):
        yield from _order(rng, who, when)
        yield event("visit", who(), when())
        yield event("rating", who(), when(), item=rng.choice(ITEMS), value=rng.randint(1, 5))
        yield click(who(), when(), rng.choice(ITEMS), experiment=rng.choice([None, KEY, "other"]))
    if rng.random() < 0.4:
        yield event("survey", who(), when(), value=rng.randint(0, 10))
        yield purchase(who(), when(), 1, goal="signup")


def _whose(rng):
    return rng.choice([KEY, KEY, KEY, "other"])


def _slate(rng, who, day, request):
    items, whose = rng.choices(ITEMS, k=rng.randrange(6)), _whose(rng)
    anchor = {"item": "p", "category": rng.choice("xy"), "price": rng.randint(1, 9)}
    yield impression(
        *(who(), day, request, items),
        experiment=whose,
        predictions=[rng.randint(2, 10) / 2 for _ in items],
        anchor=rng.choice([anchor, None]),
        latency_ms=rng.uniform(5, 90),
        fallback=rng.random() < 0.1,
    )
    for _ in range(rng.randrange(3)):
        yield click(
            *(who(), day + rng.choice([-0.25, 0, 0.25, 1]), rng.choice([*items, "p"])),
            request=rng.choice([request, request, None]),
            experiment=rng.choice([whose, None]),
        )


def _order(rng, who, when):
    order = rng.choice([None, "first", "second"])
    lines = [
        {"item": item, "price": rng.randint(1, 9), "quantity": 2, "category": rng.choice("xy")}
        for item in rng.sample(ITEMS, 2)
    ]
    made = purchase(who(), when(), round(rng.lognormvariate(3, 1), 2), order=order, lines=lines)
    if made["value"] < 10:  # a quarter of them
        made["value"] = None
        for line in lines:
            del line["price"]
    yield made
    if order and rng.random() < 0.5:
        yield event("refund", who(), when() + 6, order=order, value=rng.randint(1, 500) / 100)
    elif order and made["value"] and made["value"] > 40:  # in full, and sent twice
        for later in (1, 2):
            day = (made["time"] - at(0)) / (at(1) - at(0)) + later
            yield event("refund", made["user"], day, order=order, value=made["value"])
