"""An arm is meant to change how many plays or carts there are, so they set off no check."""

import msgspec
import pytest

from armwise.errors import InputError
from tests.acceptance.shops import Shop
from tests.acceptance.test_real_life_logs import failed
from tests.support.logs import event, exposure, means, report_of

PLAYS = {"kind": "count", "event": "action", "name": "play"}


def test_actions_that_no_metric_counts_change_nothing():
    shop = Shop(10_000, days=7)
    shop.buy(shop.some(shop.by_arm(0.1, 0.14)))
    without = shop.report(day=16, plan={"days": 7})
    # In one arm, and only on some days: as orders, these would be a gap.
    shop.add("action", shop.cookies, shop.during(1), shop.treated & (shop.entered < 3), name="cart")
    made = shop.report(day=16, plan={"days": 7})
    assert (made.decision.verdict, failed(made)) == ("ship", set())
    # That check's sentence has the number of all events.
    del made.checks["late_events"], without.checks["late_events"]
    assert msgspec.json.encode(made) == msgspec.json.encode(without)


@pytest.mark.parametrize(("lost", "verdict"), [(False, "ship"), (True, "inconclusive")])
def test_twice_the_plays_are_a_win_and_one_arms_lost_plays_are_a_gap(lost, verdict):
    shop = Shop(10_000, days=7)
    for _ in range(3):
        days = shop.during()
        played = shop.some(0.2 if lost else shop.by_arm(0.2, 0.4))
        played &= ~(lost & ~shop.treated & (days > 5) & (days < 8))
        shop.add("action", shop.cookies, days, played, name="play")
    made = shop.report(day=16, plan={"days": 7, "primary": "plays", "metrics": {"plays": PLAYS}})
    assert (made.decision.verdict, failed(made) - {"fading"}) == (
        verdict,
        {"arm_gap"} if lost else set(),
    )


def test_a_plan_counts_actions_by_name_and_adds_up_their_values():
    events = [exposure("ann", "a"), exposure("bob", "b"), event("action", "bob", 1, name="cart")]
    events += [event("action", "ann", day, name="play", value=20) for day in (1, 2, 9)]
    metrics = {
        "plays": PLAYS,
        "minutes": PLAYS | {"kind": "sum", "of": "value"},
        "acted": {"kind": "share", "event": "action"},
        "unsent": PLAYS | {"name": "Play"},
    }
    made = report_of(events, plan={"metrics": metrics})
    assert [means(made, name) for name in list(metrics)[:3]] == [[2, 0], [40, 0], [1, 1]]
    assert made.left_out["unsent"] == "Send `action` events named Play."


def test_only_an_action_has_a_name():
    with pytest.raises(InputError, match="`name` needs `event`"):
        report_of([], plan={"metrics": {"plays": PLAYS | {"event": "visit"}}})
