"""How long a look waits for refunds."""

from tests.support.logs import event, exposure, purchase, report_of


def test_a_refund_that_is_sent_again_later_does_not_lengthen_the_wait():
    events = [exposure(f"{arm}{n}", arm) for arm in "ab" for n in range(200)]
    events += [purchase(f"{arm}{n}", 1, 5 + n % 7) for arm in "ab" for n in range(100)]
    events += [purchase(f"old{n}", -90, 10, order=f"o{n}") for n in range(100)]

    def first_look(*days):
        refunds = [
            event("refund", f"old{n}", day, order=f"o{n}", value=10)
            for n in range(30)
            for day in days
        ]
        made = report_of(events + refunds, 70, plan={"primary": "revenue", "days": 7})
        return made.decision.looks[0].at

    assert first_look(-85, -60) == first_look(-85) < first_look(-60)
