"""The rules of docs/metrics.md in the plainest Python, slow and with none of the product's code."""

import math
from collections import defaultdict
from datetime import timedelta
from statistics import fmean

import numpy as np

from tests.support.logs import KEY, START

DAY = timedelta(days=1)


def once(events):
    kept = {}
    for number, e in enumerate(sorted(events, key=lambda e: (e["received"], e["time"]))):
        kept.setdefault((e["type"], e["user"], e.get("id", number)), e)
    return sorted(kept.values(), key=lambda e: e["time"])


def person_of(user, links):
    path = []
    while user in links and user not in path:
        path.append(user)
        user = links[user]
    return min(path[path.index(user) :]) if user in path else user


def users_of(events, window, as_of, stop=None):
    """Everyone who entered, from the events given."""
    events, end = once(events), min(as_of, stop or as_of)
    links, linked_at = {}, {}
    claims = [e for e in events if e["type"] == "identify" and e["time"] <= as_of]
    for e in sorted(claims, key=lambda e: (e["time"], e["user"])):
        if e["alias"] != e["user"]:
            links.setdefault(e["alias"], e["user"])
            linked_at.setdefault(e["alias"], e["time"])
    by_person = defaultdict(list)
    for e in events:
        by_person[person_of(e["user"], links)].append(e)
    users = []
    for own in by_person.values():
        entries = [
            (e["time"], e["arm"], e["user"])
            for e in own
            if e["type"] == "exposure" and e["experiment"] == KEY and START <= e["time"] < end
        ]
        if entries:
            entered, arm, _ = min(entries)
            entry_id = min(user for time, _, user in entries if time == entered)
            early = {alias: user for alias, user in links.items() if linked_at[alias] <= entered}
            known = person_of(entry_id, early)
            own = [e | {"known_at_entry": person_of(e["user"], early) == known} for e in own]
            users.append(User(own, entered, arm, window, end, as_of))
    return users


class User:
    def __init__(self, events, entered, arm, window, end, as_of):
        self.events, self.entered, self.arm, self.end, self.as_of = events, entered, arm, end, as_of
        self.closes = min(entered + window, end)
        orders = {}
        for e in sorted(self.all("conversion"), key=lambda e: (e["received"], e["time"])):
            key = (
                e.get("goal", "purchase"),
                e.get("order") or id(e),
                e.get("order") == "0" and e["time"],
            )
            if orders.setdefault(key, e)["value"] is None and e["time"] < end:
                orders[key] = orders[key] | {"value": e["value"]}
        self.conversions = list(orders.values())
        self.orders = [e for e in self.conversions if self.within(e) and "goal" not in e]
        self.valued = [e for e in self.orders if e["value"] is not None]
        self.lines = [line | {"time": e["time"]} for e in self.orders for line in e["lines"]]
        self.slates = [e for e in self.during("impression") if e["experiment"] == KEY]
        self.every_click = [self.place(e) for e in self.all("click")]
        self.clicks = [e for e in self.every_click if self.within(e)]
        self.ours = [e for e in self.clicks if e["ours"]]

    def all(self, kind):
        return [e for e in self.events if e["type"] == kind]

    def within(self, e):
        return self.entered <= e["time"] < self.closes

    def before(self, e):
        return e["known_at_entry"] and self.entered - 14 * DAY <= e["time"] < self.entered

    def during(self, kind):
        return [e for e in self.all(kind) if self.within(e)]

    def place(self, click):
        """The click with its request, its time and whether it is the experiment's."""
        near = [
            e
            for e in self.all("impression")
            if self.entered - DAY <= e["time"] <= click["time"] + DAY
        ]
        named, request = click.get("experiment"), click["request"]
        if request is None:
            earlier = [
                (e["time"], e["request"])
                for e in near
                if click["item"] in e["items"]
                and e["time"] <= click["time"]
                and (named != KEY or e["experiment"] == KEY)
            ]
            request = max(earlier)[1] if earlier else None
        source = next((e for e in near if e["request"] == request), None)
        time = max(click["time"], source["time"]) if source else click["time"]
        ours = (named or (source and source["experiment"])) == KEY
        return click | {"request": request, "time": time, "ours": ours}

    def revenue(self):
        refunds = [e for e in self.all("refund") if e["time"] <= self.as_of]
        return sum(
            max(e["value"] - sum(r["value"] for r in refunds if r["order"] == e.get("order")), 0)
            for e in self.valued
        )

    def ctr(self):
        shown = {(e["request"], item) for e in self.slates for item in e["items"]}
        clicked = shown & {(e["request"], e["item"]) for e in self.ours}
        return len(clicked), sum(len(e["items"]) for e in self.slates)

    def bought_after(self, test):
        return any(
            line["item"] in e["items"] and e["time"] <= line["time"] and test(line, e.get("anchor"))
            for line in self.lines
            for e in self.slates
        )

    def attributed(self):
        return sum(
            line.get("price", 0) * line["quantity"]
            for line in self.lines
            if any(
                e["item"] == line["item"] and e["time"] <= line["time"] <= e["time"] + DAY
                for e in self.ours
            )
        )

    def retained(self, first, end):
        if self.entered + end * DAY > self.end:
            return None
        signs = self.all("exposure") + self.all("visit") + self.conversions
        return any(first * DAY <= e["time"] - self.entered < end * DAY for e in signs)

    def ranking(self, name, k):
        liked = [e for e in self.during("rating") if e["value"] >= 4]
        scores = []
        for slate in self.slates:
            later = self.clicks + self.lines + liked
            relevant = {e["item"] for e in later if e["time"] >= slate["time"]}
            ranks = sorted(slate["items"].index(i) + 1 for i in relevant & set(slate["items"][:k]))
            scores.append(_measures(ranks, len(relevant), k)[name] if ranks else 0)
        return fmean(scores) if scores else None

    def errors(self):
        found = []
        for rating in self.during("rating"):
            predicted = [
                (e["time"], prediction)
                for e in self.slates
                for item, prediction in zip(e["items"], e["predictions"], strict=True)
                if item == rating["item"] and e["time"] <= rating["time"]
            ]
            found += [abs(max(predicted)[1] - rating["value"])] if predicted else []
        return found


def _measures(ranks, relevant, k):
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(relevant, k) + 1))
    return {
        "precision": len(ranks) / k,
        "recall": len(ranks) / relevant,
        "hit_rate": 1,
        "mrr": 1 / ranks[0],
        "map": sum(hits / rank for hits, rank in enumerate(ranks, 1)) / relevant,
        "ndcg": sum(1 / math.log2(rank + 1) for rank in ranks) / ideal,
    }


def _mean(events):
    return fmean(e["value"] for e in events) if events else None


def metrics(users, k):
    """Metric -> a function from a user to a value, a (numerator, denominator) pair or None."""
    buyers = [user.revenue() for user in users if user.orders]
    cap = np.quantile(buyers, 0.99) if buyers else math.inf

    def past(user):
        return [e for e in user.all("rating") if e["time"] < user.entered and e["known_at_entry"]]

    def rating(user):
        usual = _mean([e for other in users for e in past(other)])
        own = (sum(e["value"] for e in past(user)) + 5 * usual) / (len(past(user)) + 5)
        return _mean(user.during("rating")) - own if user.during("rating") else None

    def up(line, anchor):
        alike = anchor and anchor["category"] == line["category"]
        return alike and anchor["price"] < line.get("price", 0)

    return {
        "ctr": User.ctr,
        "clicks": lambda u: len(u.ours),
        "clicks_all": lambda u: len(u.clicks),
        "uptake": lambda u: bool(u.ours),
        "purchase_uptake": lambda u: u.bought_after(lambda line, anchor: True),
        "conversion": lambda u: bool(u.orders),
        "conversion:signup": lambda u: any("goal" in e and u.within(e) for e in u.conversions),
        "revenue": User.revenue,
        "revenue_capped": lambda u: min(u.revenue(), cap),
        "order_value": lambda u: (u.revenue(), len(u.valued)),
        "cross_sell": lambda u: u.bought_after(lambda b, a: a and a["category"] != b["category"]),
        "up_sell": lambda u: u.bought_after(up),
        "attributed_revenue": User.attributed,
        "satisfaction": lambda u: _mean(u.during("survey")),
        "response_rate": lambda u: bool(u.during("survey")),
        "rating": rating,
        "retention_d1": lambda u: u.retained(1, 2),
        "retention_w1": lambda u: u.retained(7, 14),
        "latency_ms": lambda u: (sum(e["latency_ms"] for e in u.slates), len(u.slates)),
        "fallback_rate": lambda u: (sum(e["fallback"] for e in u.slates), len(u.slates)),
        "mae": lambda u: (sum(u.errors()), len(u.errors())),
        "reversals": lambda u: (sum(error >= 3 for error in u.errors()), len(u.errors())),
    } | {f"{name}@{k}": lambda u, name=name: u.ranking(name, k) for name in _measures([1], 1, 1)}


def value(users, arm, metric):
    """How many of an arm's users count, and the metric over them."""
    found = [v for user in users if user.arm == arm and (v := metric(user)) is not None]
    pairs = [v if isinstance(v, tuple) else (v, 1) for v in found]
    below = sum(d for _, d in pairs)
    return len(pairs), sum(y for y, _ in pairs) / below if below else None


def limit(values):
    sizes = sorted(abs(v) for v in values if v)
    return 3 * min(np.quantile(sizes, 0.99), sizes[-5]) if len(sizes) >= 5 else math.inf


def revenue_with_missing_amounts(users):
    """For each worth of an order that has no amount, the limited revenue of a user."""
    most, buyers = limit(map(User.revenue, users)), [user for user in users if user.valued]
    average = sum(min(u.revenue(), most) for u in users) / sum(len(u.valued) for u in users)
    large = np.quantile([user.revenue() / len(user.valued) for user in buyers], 0.95)

    def at(amount):
        return lambda u: np.clip(
            u.revenue() + amount * (len(u.orders) - len(u.valued)), -most, most
        )

    return {
        "an average order": at(average),
        "a large order": at(min(large, most)),
        "the most that a user counts for": at(most),
    }


def limited(users, metric):
    """A sum, count or ratio as the verdict takes it."""
    pairs = [v if isinstance(v := metric(user), tuple) else (v, 1) for user in users]
    above, below = (limit(part) for part in zip(*pairs, strict=True))

    def of(user):
        y, d = v if isinstance(v := metric(user), tuple) else (v, 1)
        weight = min(1, below / d) if d else 1
        return max(min(y * weight, above), -above), d * weight

    return of
