"""Tables whose rows are not users, and honest ones that look a little like them."""

import random
import uuid

import pytest

from armwise.errors import InputError
from tests.reporting.compare.tables import failed, judge, means, table

ID_FORMS = {
    "text": "v{}".format,
    "integer": lambda n: 7000 + n,
    "uuid": lambda n: uuid.UUID(int=(n + 1) * 3**70),
    "analytics": lambda n: f"{1234567890 + n}.1612345678",
    "email": lambda n: f"{chr(97 + n % 26)}{chr(97 + n // 26)}@example.com",
}


def visits(form=ID_FORMS["text"], users=120, each=8):
    return [(form(n), "ab"[n % 2], n % 5) for _ in range(each) for n in range(users)]


@pytest.mark.parametrize(
    ("column", "form"),
    [
        ("anonymous_id", "uuid"),
        ("fullVisitorId", "integer"),
        ("who", "text"),
        ("x", "integer"),
        ("cid", "analytics"),
        ("contact", "email"),
    ],
)
def test_repeated_ids_stop_it_whatever_their_column_is_called(column, form):
    content = table(f"{column},arm,spend", visits(ID_FORMS[form]))
    with pytest.raises(InputError, match=f"840 rows repeat .* add --user '{column}'"):
        judge(content)
    assert means(judge(content, user=column)) == {"a": (60, 16), "b": (60, 16)}
    assert means(judge(content, rows_are_users=True)) == {"a": (480, 2), "b": (480, 2)}


@pytest.mark.parametrize("unique", ["id", "session_id", "event_id"])
def test_a_unique_id_of_the_row_does_not_hide_them(unique):
    rows = [(n, *row) for n, row in enumerate(visits())]
    with pytest.raises(InputError, match="add --user 'who'"):
        judge(table(f"{unique},who,arm,spend", rows))


def test_nor_do_guests_users_who_moved_or_a_mostly_empty_user_column():
    rows = visits() + [("guest", "ab"[n % 2], 1) for n in range(900)]
    rows += [(f"v{n}", "ba"[n % 2], 1) for n in range(20)]
    rows = [(f"u{n}" if n < 5 else "", *row) for n, row in enumerate(rows)]
    with pytest.raises(InputError, match="add --user 'who'"):
        judge(table("user_id,who,arm,spend", rows))


@pytest.mark.parametrize("by_arm", [False, True])
def test_repeats_are_found_that_begin_far_into_a_large_file(by_arm):
    rows = visits(users=60_000, each=2)
    rows = sorted(rows, key=lambda row: row[1]) if by_arm else rows
    with pytest.raises(InputError, match="60,000 rows repeat an id in `who`"):
        judge(table("who,arm,spend", rows))


def test_a_few_repeats_are_named():
    rows = visits(users=1000, each=1)
    check = judge(table("who,arm,spend", rows + rows[:30])).checks["repeated_users"]
    assert (check.ok, check.count) == (False, 30)
    assert "'v0' again in t.csv, line 1002" in check.detail


def test_a_few_large_groups_in_one_arm_each_matter_only_if_they_differ():
    def shops(spread):
        draw = random.Random(1).gauss
        rows = [(n % 24, "ab"[n % 2], draw(20 + spread * (n % 24), 5)) for n in range(3000)]
        return table("shop,arm,spend", rows)

    assert failed(judge(shops(spread=0))) == []
    with pytest.raises(InputError, match="add --user 'shop'"):
        judge(shops(spread=0.3))


@pytest.mark.parametrize(
    ("users", "share", "by_arm"),
    [(30, 0.5, False), (400, 0.5, True), (3000, 0.5, False), (3000, 0.98, False)],
)
def test_what_users_have_in_common_is_no_id(users, share, by_arm):
    draw, rows = random.Random(users), []
    for _ in range(users):
        arm, product = "ab"[draw.random() > share], draw.randrange(200)
        price = product + (0.99 if arm == "a" else 0.49)
        row = {
            "arm": arm,
            "spend": price * draw.randrange(2),
            "country": draw.choice(["DE", "FR", "US", "GB", "NL", "SE", "NO", "DK", "PL", "IT"]),
            "date": f"2026-03-{draw.randint(1, 28):02}",
            "store_id": draw.randrange(users // 3),
            "zip": draw.randrange(10_000, 12_000),
            "customer": draw.choice(["new", "returning"]),
            "user_paid": draw.randrange(2),
            "account_id": draw.randrange(50),
            # The test itself sets these.
            "shown_at": price,
            "price_cents": round(price * 100),
            "bucket": draw.randrange(50) + 50 * (arm == "b"),
            "model": f"{arm}-v{draw.randrange(3)}",
        }
        rows.append(list(row.values()))
    assert failed(judge(table(",".join(row), sorted(rows) if by_arm else rows))) == []


def test_a_unique_user_id_settles_it():
    rows = [(n, *row) for n, row in enumerate(visits())]
    assert judge(table("user_id,first_item,arm,spend", rows)).checks["repeated_users"].ok


DAYS = [(day, arm, 900 + 7 * day + len(arm), 30 + day) for day in range(1, 15) for arm in "ab"]


@pytest.mark.parametrize(
    ("header", "rows", "by"),
    [
        ("arm,views,spend", [("a", 3500, 35), ("b", 4300, 90)], "arm,"),
        (
            "id,arm,about,spend",
            [(1, "a", "Old", 35), (2, "b", "New", 9), (3, "Total", "", 44)],
            "arm,",
        ),
        ("day,arm,views,spend", DAYS, "arm and `day`"),
        ("on,arm,views,spend", [(f"2026-03-{d:02}", *r) for d, *r in DAYS[1:]], "arm and `on`"),
        (
            "day,arm,views,spend,device,page",
            [(*row, device, f"/{row[1]}") for row in DAYS for device in ("phone", "desktop")],
            "arm and `day`, `device`",
        ),
        (
            "arm,spend,n",
            [("a", 0, 900), ("a", 1, 99), ("b", 0, 870), ("b", 1, 130)],
            "arm and `spend`",
        ),
    ],
)
def test_totals_by_arm_are_refused(header, rows, by):
    with pytest.raises(InputError, match=f"each {by}.* totals by arm.* a row per user"):
        judge(table(header, rows))


def test_days_can_be_the_units_on_request():
    report = judge(table("day,arm,views,spend", DAYS), rows_are_users=True)
    assert means(report) == {"a": (14, 37.5), "b": (14, 37.5)}
    with pytest.raises(InputError, match="give only one"):
        judge(table("day,arm,views,spend", DAYS), rows_are_users=True, user="day")
