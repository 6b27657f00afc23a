"""One experiment's per-person rows and totals, in a DuckDB file beside a manifest."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from armwise.incremental.manifests import Stat, made_durable, read_manifest, stat_of, write_manifest
from armwise.metrics.quantities import sql_text
from armwise.queries.duck import DuckDB
from armwise.queries.engine import Result, new_name
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope
from armwise.queries.source import Span

# Counts that are added, with 1, or taken away, with -1.
Signed = Sequence[tuple[int, Result]]


class Total(msgspec.Struct, frozen=True):
    """How a stored total was made, so that an erased person's part can be taken out of it."""

    step: str
    values: dict[str, Any]
    # For a total of people's rows: the key of those.
    of_rows: str | None = None


class State(msgspec.Struct, frozen=True, kw_only=True):
    """What the stored tables are of."""

    scope: ReportScope
    spans: dict[str, Span]
    # The index and its sequence number, up to which they have seen every event.
    index: str
    sequence: int
    # The hashes of ids that they have been cleared of since.
    erased: list[int] = []
    # By key: the steps whose tables are stored; the totals.
    per_person: dict[str, list[str]] = {}
    totals: dict[str, Total] = {}
    # Rows in the file when it was last written whole, and rows added since.
    rows: int = 0
    added: int = 0
    stat: Stat = (0, 0)


def key_of(text: str) -> str:
    """A short name that is safe in a table's name or a file's."""
    return f"k{hashlib.sha256(text.encode()).hexdigest()[:16]}"


class StoredRows:
    """The file is changed only while it has no manifest, so a kill leaves nothing half right."""

    def __init__(self, engine: DuckDB, path: Path) -> None:
        self._engine = engine
        self._file, self._manifest = path.with_suffix(".duckdb"), path.with_suffix(".json")
        self._name = new_name("stored")
        self.state = read_manifest(self._manifest, State)
        if self.state is None or stat_of(self._file) != self.state.stat:
            self.delete()

    def delete(self) -> None:
        """Remove the rows, and whatever a kill left beside them."""
        self.state = None
        self._manifest.unlink(missing_ok=True)
        for path in self._file.parent.glob(f"{self._file.stem}.*"):
            path.unlink(missing_ok=True)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Inside it, the stored tables can be read."""
        if self.state is None:
            yield
            return
        with self._attached(self._file, self._name, "READ_ONLY"):
            yield

    def per_person(self, key: str) -> dict[str, Result]:
        """The stored tables of a key, by step."""
        steps = self.state.per_person.get(key, []) if self.state else []
        return {step: Result(f"{self._name}.{key}_{step}") for step in steps}

    def total(self, key: str) -> Result:
        """A stored total. One group may be in several of its rows."""
        return Result(f"{self._name}.{key}")

    def write(self, state: State, tables: Mapping[str, Result]) -> None:
        """Store all tables anew, by their names in the file. Nothing of the old file is left."""
        self._file.parent.mkdir(exist_ok=True)
        draft, name = self._file.with_suffix(".new"), new_name("draft")
        draft.unlink(missing_ok=True)
        # With each person's rows together, the file is smaller and joins on it are quicker.
        order = {table: "" if table in state.totals else "ORDER BY uid" for table in tables}
        with self.opened(), self._attached(draft, name):
            copies = (
                self._engine.table(f"{name}.{table}", f"SELECT * FROM {rows} {order[table]}")
                for table, rows in tables.items()
            )
            rows = sum(copies)
        self._manifest.unlink(missing_ok=True)
        draft.replace(self._file)
        self._seal(msgspec.structs.replace(state, rows=rows, added=0))

    def patch(self, state: State, replaced: Result, added: Mapping[str, Result]) -> None:
        """Delete some people's rows, and add rows to tables by their names in the file."""
        assert self.state
        self._manifest.unlink()
        people = f"uid IN (SELECT uid FROM {replaced})"
        tables = [rows for key in state.per_person for rows in self.per_person(key).values()]
        statements = [f"DELETE FROM {table} WHERE {people}" for table in tables if replaced]
        statements += [f"INSERT INTO {self._name}.{t} FROM {r}" for t, r in added.items() if r]
        with self._attached(self._file, self._name):
            self._engine.execute(f"BEGIN; {''.join(f'{one}; ' for one in statements)} COMMIT")
        more = self.state.added + sum(rows.rows or 0 for rows in added.values())
        self._seal(msgspec.structs.replace(state, rows=self.state.rows, added=more))

    def _seal(self, state: State) -> None:
        self.state = msgspec.structs.replace(state, stat=made_durable(self._file))
        write_manifest(self._manifest, self.state)

    @contextmanager
    def _attached(
        self, path: Path, name: str, how: str = "STORAGE_VERSION 'latest'"
    ) -> Iterator[None]:
        self._engine.execute(f"ATTACH {sql_text(str(path))} AS {name} (TYPE duckdb, {how})")
        try:
            yield
        except BaseException:
            self._engine.abandon_transaction()
            raise
        finally:
            self._engine.execute(f"DETACH {name}")


def summed(run: Run, parts: Signed) -> Result:
    """Several totals as one."""
    return run.keep("summed", parts=parts)
