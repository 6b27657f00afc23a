"""People's rows as they were known at an earlier midnight, for a look that was not recorded.

Most people's events came on time, so cutting their timelines at that moment is enough. The others'
rows are made again, by the same steps, from the events that had been received.
"""

from collections.abc import Iterable, Mapping

from armwise.metrics.quantities import DAY
from armwise.model.events import EVENT_TYPES
from armwise.queries.engine import NOTHING, Result
from armwise.queries.person_rows import PersonRows, WantedTallies, currency_in, merge, tally
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope


def with_linked_ids(run: Run, ids: Result) -> Result:
    """These ids with all that any claims join to them. Their events are a log of their own."""
    while run["claims"]:
        more = run.using({"some_ids": ids}).keep("linked_ids")
        if more.rows == ids.rows:
            break
        ids = more
    return ids


class Past:
    """`run` is over all events, and `present` has their rows. Earlier rows have only `wanted`."""

    def __init__(
        self, run: Run, scope: ReportScope, present: PersonRows, wanted: WantedTallies
    ) -> None:
        self._run, self._scope, self._present, self._wanted = run, scope, present, wanted
        self._kinds = sorted(wanted.event_types)
        run.build([f"once_{kind}" for kind in self._kinds])
        self._since: int | None = None
        self._late_days: list[range] = []
        self._news = run
        self._late: tuple[Result, dict[str, Result]] | None = None
        self._latest: Run | None = None

    def rows_at(self, then: ReportScope) -> PersonRows:
        """The rows for an earlier scope. They last until the next are asked for."""
        self.close()
        self._latest = own = Run(self._run.engine, {}, scope=then)
        if then.plan == self._scope.plan:
            rows = self._mended(own) if self._has_late_news(then.as_of) else self._present
            if self._same_currency(own, then, rows):
                return rows
        # With other rates, or another main currency, everyone's money is different.
        return self._tally(own, {kind: self._run[f"once_{kind}"] for kind in self._kinds}, {})

    def close(self) -> None:
        """Free the latest rows."""
        if self._latest:
            self._latest.close()

    def _has_late_news(self, at: int) -> bool:
        if self._since is None or at < self._since:
            others = [kind for kind in self._kinds if kind != "identify"]
            unread = {f"once_{kind}": NOTHING for kind in EVENT_TYPES if kind not in self._kinds}
            self._news, self._since = self._run.using(unread, kinds=others, since=at), at
            days = self._news.rows("late_days") if self._news["late_news"] else []
            self._late_days = [range(row["first_day"], row["last_day"] + 1) for row in days]
            self._late = None
        return any(at // DAY in days for days in self._late_days)

    def _mended(self, own: Run) -> PersonRows:
        if self._late is None:
            ids = with_linked_ids(self._news, self._news["ids_of_news"])
            some = self._news.using({"some_ids": ids})
            self._late = ids, {kind: some[f"events_of_some_{kind}"] for kind in self._kinds}
        ids, events = self._late
        fresh = self._tally(own, events, _only(self._present.tables, ["main_currency"]))
        return merge(own, self._present, fresh, ids)

    def _tally(
        self, own: Run, events: Mapping[str, Result], given: Mapping[str, Result]
    ) -> PersonRows:
        received = own.using({f"once_{kind}": table for kind, table in events.items()})
        known = {f"once_{kind}": received[f"known_then_{kind}"] for kind in events}
        return tally(own.using({**known, **given}), self._wanted)

    def _same_currency(self, own: Run, then: ReportScope, rows: PersonRows) -> bool:
        if then.plan.currency or self._present.currencies < 2:
            return True
        main = own.using(_only(rows.tables, ["valued_orders"]))["main_currency"]
        return currency_in(own, main)[0] == rows.currency


def _only(tables: Mapping[str, Result], names: Iterable[str]) -> dict[str, Result]:
    return {name: tables[name] for name in names}
