"""The courses that a test can take, each as the real report of a small log."""

from functools import cache

from tests.support.logs import at, click, event, exposure, impression, purchase, report_of


def shop(rates, users=2800, days=28):
    """Users who enter evenly. In every stretch of time, an arm's share of buyers is its rate."""
    arms = list(rates)
    for number in range(users):
        user, arm, day = f"u{number}", arms[number % len(arms)], days * number / users
        yield exposure(user, arm, day)
        place = number // len(arms)
        if int((place + 1) * rates[arm]) > int(place * rates[arm]):
            yield purchase(user, day + 0.01, 20 + place % 7, order=user, currency="EUR")


def of_arm(arm, user):
    return "ab"[int(user[1:]) % 2] == arm


@cache
def first_week(blind=False):
    return report_of(list(shop({"a": 0.2, "b": 0.22})), 5, plan={"blind": blind})


def shop_that_loses_orders(days=28):
    """Equal arms, of which the control loses its orders for five days."""

    def is_lost(row):
        return "order" in row and of_arm("a", row["user"]) and at(3) <= row["time"] < at(8)

    return [row for row in shop({"a": 0.5, "b": 0.5}, 100 * days, days) if not is_lost(row)]


@cache
def held_back(day):
    return report_of(shop_that_loses_orders(), day)


@cache
def futile():
    return report_of(list(shop({"a": 0.2, "b": 0.2})), 30)


def refunded_shop(users=800):
    """The arm sells three times as much. Long after the verdict, most of that comes back."""
    events = list(shop({"a": 0.2, "b": 0.6}, users, days=7))
    sold = [row for row in events if "order" in row and of_arm("b", row["user"])]
    returned = [row for number, row in enumerate(sold) if number % 3]
    refunds = [event("refund", r["user"], 25, order=r["order"], value=r["value"]) for r in returned]
    return events, refunds


@cache
def withdrawn():
    events, refunds = refunded_shop()
    return report_of(events + refunds, 30, plan={"primary": "revenue", "days": 7})


@cache
def paused_for_harm():
    events = list(shop({"a": 0.4, "b": 0.1}, 800, days=4))
    return report_of(events, 6, pauses=[{"start": at(4)}])


@cache
def four_arms():
    return report_of(list(shop({"a": 0.2, "b": 0.2, "c": 0.34, "d": 0.26}, 4000)), 38, arms="abcd")


@cache
def odd_orders():
    """One order is a thousand times the others. One is in dollars, and one has no rate."""
    odd = [
        purchase("u0", 1, 20_000, currency="EUR"),
        purchase("u1", 1, 30, currency="GBP"),
        purchase("u2", 1, 30, currency="USD"),
    ]
    plan = {"primary": "revenue", "rates": {"USD": 0.92}}
    return report_of([*shop({"a": 0.2, "b": 0.32}), *odd], 38, plan=plan)


@cache
def interleaved(day):
    """Three users in four click the item of b, which is first in half of the lists."""
    events = []
    for number in range(1000):
        user, entered, teams = f"u{number}", number / 100, ["ab", "ba"][number // 4 % 2]
        events += [
            exposure(user, "ab"[number % 2], entered),
            impression(user, entered, user, teams, teams=list(teams)),
            click(user, entered, "b" if number % 4 else "a", user),
        ]
    return report_of(events, day, design="interleave", plan={"days": 10})
