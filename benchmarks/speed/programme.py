"""Shops at steady traffic, with one experiment or many. Their last hour is as busy as any."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from benchmarks.speed.experiment import EXPERIMENT, START
from benchmarks.speed.logs import EVENTS_PER_USER, SHOP, shop_queries, shop_tables, write

# The hours at the end that are left out of the archive, for the rounds to add one by one.
HELD_HOURS = 12
# The latest users have had only a part of their events, so it takes more users for as many.
_MORE_USERS = 1.17


def end_of(weeks):
    """Just before a midnight, so that no look falls into the held hours."""
    return START + timedelta(weeks=weeks, minutes=-1)


def steady_shop(folder, events, weeks=4, running=1):
    """`events` is the number in the first four weeks."""
    end = end_of(weeks)
    _write(folder, events, START, end, running, 0, end - timedelta(hours=HELD_HOURS))


def live_shop(folder, events, running=20, stopped=50):
    """Four weeks that end now."""
    now = datetime.now(UTC).replace(microsecond=0)
    _write(folder, events, now - timedelta(weeks=4), now, running, stopped, None)


def experiments(running, stopped=0, start=START):
    """One alone is the other rows' `feed`. The stopped ones ran for the first two weeks."""
    if running + stopped == 1:
        return [EXPERIMENT]
    stops = [None] * running + [start + timedelta(weeks=2)] * stopped
    return [
        replace(EXPERIMENT, key=f"feed-{number}", start=start, stop=stop)
        for number, stop in enumerate(stops)
    ]


def _write(folder, events, start, end, running, stopped, held_from):
    days = (end - start) / timedelta(days=1)
    users = round(events / EVENTS_PER_USER * _MORE_USERS * days / 28)
    parts = list(SHOP.items()) if running + stopped == 1 else _shared(running, stopped)
    write(
        folder,
        shop_tables(users, days),
        shop_queries(parts, end),
        start=start,
        experiments=experiments(running, stopped, start),
        held_from=held_from,
    )


def _shared(running, stopped):
    """Every user is in all running experiments, each of which has its share of their lists.

    A tenth of the first two weeks' users were in each stopped one.
    """
    entered = f"""
        SELECT u, k, entered AS time FROM people, range({running + stopped}) AS tests(k)
        WHERE k < {running} OR (entered < start() + days(14) AND draw(u, k, 31) < 0.1)"""
    exposure = """cookie(u) AS user, 'feed-' || k AS experiment,
        CASE WHEN draw(u, k, 16) < 0.5 THEN 'a' ELSE 'b' END AS arm,
        '{"device":"' || ['phone', 'tablet', 'desktop'][1 + u % 3] || '"}' AS attributes"""
    rows, columns = SHOP["impression"]
    whose = f"'feed-' || (u + k) % {running} AS experiment"
    impression = rows, columns.replace("'feed' AS experiment", whose)
    return list((SHOP | {"exposure": (entered, exposure), "impression": impression}).items())
