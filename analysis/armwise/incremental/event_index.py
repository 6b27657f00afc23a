"""The events by user, and when each was first seen. It says who has news, whatever brought it.

Each time the index catches up with the log, its `sequence` rises by one. An event keeps the number
at which it was first `seen` when it moves from the log to a file, or from one file to another. So
merged files are no news, an import of old events is, and an event that is in no file any more has
been erased.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from armwise.incremental.copies import (
    Hashes,
    RowPicker,
    UnreadableFileError,
    checksum,
    column_in,
    positions,
    read_copy,
    row_hash,
    schema_of,
    with_hashes,
    with_linked,
    write_copy,
)
from armwise.incremental.manifests import Stat, made_durable, read_manifest, stat_of, write_manifest
from armwise.model.events import EVENT_TYPES
from armwise.queries.arrays import array_of, column_from
from armwise.queries.duck import DuckDB
from armwise.queries.engine import Result

_MANIFEST = "index.json"
_CHECKSUMS = 2**64


@dataclass(frozen=True)
class Source:
    """The events of one type and day, or some of them."""

    type: str
    day: date
    read: Callable[[], Iterable[pa.Table]]
    # Unless it does, a name stands for the same events for ever.
    changes: bool = False


class _Copy(msgspec.Struct, frozen=True, array_like=True):
    type: str
    day: date
    file: str
    stat: Stat
    rows: int
    checksum: int
    # The highest `seen` and `time` in it.
    last_seen: int
    last_time: int


class _State(msgspec.Struct, frozen=True):
    # Tells this index from one that was started over, whose sequence means something else.
    id: str
    sequence: int = 0
    # By the name of their source.
    copies: dict[str, _Copy] = {}
    # The types and days that lack the events of a damaged source.
    incomplete: frozenset[tuple[str, date]] = frozenset()


class EventIndex:
    """The index as of one sequence number."""

    def __init__(self, folder: Path, state: _State | None = None) -> None:
        self._folder = folder
        self._state = state or self._stored() or _State(secrets.token_hex(8))
        self.id, self.sequence = self._state.id, self._state.sequence
        self.incomplete = self._state.incomplete
        self.events = sum(copy.rows for copy in self._state.copies.values())

    def caught_up(
        self, engine: DuckDB, sources: Mapping[str, Source], wanted: Callable[[str, date], bool]
    ) -> tuple["EventIndex", Hashes]:
        """The next index, of the wanted days, and the ids that have lost events. `save` it next."""
        self._folder.mkdir(exist_ok=True)
        sources = {name: one for name, one in sources.items() if wanted(one.type, one.day)}
        copies = {name: c for name, c in self._state.copies.items() if wanted(c.type, c.day)}
        kept = {n: c for n, c in copies.items() if n in sources and not sources[n].changes}
        gone, new = _by_day(copies, kept), _by_day(sources, kept)
        staying, erased = _by_day(kept, {}), [np.zeros(0, np.uint64)]
        incomplete = set()
        for day in sorted(gone.keys() | new.keys()):
            former = _Former(self._paths(copies[name] for name in gone[day]))
            for name in new[day]:
                try:
                    kept[name] = self._copy(engine, sources[name], former)
                except UnreadableFileError:
                    incomplete.add(day)
            erased.append(former.erased(day[0], self._paths(kept[n] for n in staying[day])))
        following = _State(self.id, self.sequence + 1, kept, frozenset(incomplete))
        return EventIndex(self._folder, following), np.unique(np.concatenate(erased))

    def save(self) -> None:
        """Make this the stored index, and delete the copies that it does not have."""
        write_manifest(self._folder / _MANIFEST, self._state)
        own = {_MANIFEST, *(copy.file for copy in self._state.copies.values())}
        for path in self._folder.iterdir():
            if path.name not in own:
                path.unlink()

    def news(self, sequence: int, time: int) -> tuple[Hashes, int]:
        """The ids of the events seen after a sequence or dated from a time, and their number."""
        found, events = [np.zeros(0, np.uint64)], 0
        copies = self._state.copies.values()
        newer = (copy for copy in copies if copy.last_seen > sequence or copy.last_time >= time)
        for batch in (batch for path in self._paths(newer) for batch in read_copy(path)):
            new = (array_of(batch["seen"]) > sequence) | (array_of(batch["time"]) >= time)
            found.append(array_of(batch["user_hash"])[new])
            events += int(new.sum())
        return np.unique(np.concatenate(found)), events

    def with_linked(self, ids: Hashes) -> Hashes:
        """These ids with all that any claims join to them. Their events are a log of their own."""
        return with_linked(ids, *self._claims)

    def events_of(self, engine: DuckDB, ids: Hashes, types: Collection[str]) -> dict[str, Result]:
        """Some types' events of some ids, as tables. The other types' tables are empty."""
        picker, found = RowPicker(ids), {}
        # Damage can even end the process. The manifest then stays away, and the index starts over.
        away = (self._folder / _MANIFEST).replace(self._folder / "reading")
        for kind in EVENT_TYPES:
            batches = picker.rows_of(kind, self._checked(kind) if kind in types else [])
            stream = pa.RecordBatchReader.from_batches(schema_of(kind), batches)
            found[kind] = rows = engine.hold(f"log_{kind}", stream)
            if rows and engine.fetch(f"SELECT 1 FROM {rows} WHERE row_hash <> {row_hash(kind)}"):
                raise OSError(f"a file in {self._folder} is damaged")
        away.replace(self._folder / _MANIFEST)
        return found

    def _checked(self, kind: str) -> Iterator[pa.RecordBatch]:
        for copy in self._copies_of(kind):
            total = 0
            for batch in read_copy(self._folder / copy.file):
                total += checksum(batch)
                yield batch
            if total % _CHECKSUMS != copy.checksum:
                raise OSError(f"{self._folder / copy.file} is damaged")

    @cached_property
    def _claims(self) -> tuple[Hashes, Hashes]:
        paths = self._paths(self._copies_of("identify"))
        return column_in(paths, "user_hash"), column_in(paths, "alias_hash")

    def _stored(self) -> _State | None:
        """A copy that is gone or changed may have held an event that has since been erased."""
        state = read_manifest(self._folder / _MANIFEST, _State)
        copies = state.copies.values() if state else ()
        return state if all(stat_of(self._folder / c.file) == c.stat for c in copies) else None

    def _copy(self, engine: DuckDB, source: Source, former: "_Former") -> _Copy:
        path = self._folder / f"{secrets.token_hex(8)}.arrows"
        rows = total = last_seen = last_time = 0

        def tables() -> Iterator[pa.Table]:
            nonlocal rows, total, last_seen, last_time
            for events in filter(len, source.read()):
                table = with_hashes(engine, source.type, events)
                seen = former.carry_over(array_of(table["row_hash"]), self.sequence + 1)
                rows, last_seen = rows + len(table), max(last_seen, int(seen.max()))
                last_time = max(last_time, int(array_of(table["time"]).max()))
                table = table.append_column("seen", column_from(seen))
                total = (total + checksum(table)) % _CHECKSUMS
                yield table

        write_copy(path, tables())
        stat = made_durable(path)
        return _Copy(source.type, source.day, path.name, stat, rows, total, last_seen, last_time)

    def _copies_of(self, kind: str) -> list[_Copy]:
        return [copy for copy in self._state.copies.values() if copy.type == kind]

    def _paths(self, copies: Iterable[_Copy]) -> list[Path]:
        return [self._folder / copy.file for copy in copies]


class _Former:
    """The events of one type and day in the copies that are about to go."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._rows, self._seen, self._order = _earliest_seen(paths)
        self._moved = np.zeros(len(self._rows), dtype=bool)

    def carry_over(self, rows: Hashes, now: int) -> np.ndarray:
        """When each of a new copy's rows was first seen."""
        places = positions(rows, self._rows)
        seen, known = np.full(len(rows), now, dtype=np.int64), places >= 0
        seen[known] = self._seen[places[known]]
        self._moved[places[known]] = True
        return seen

    def erased(self, kind: str, staying: Sequence[Path]) -> Hashes:
        """The ids named by the rows that are in no copy any more."""
        lost = np.flatnonzero(~self._moved)
        if len(lost):  # an event that was archived twice is still in its other file
            rows, seen, _ = _earliest_seen(staying)
            places = positions(self._rows[lost], rows)
            there = places >= 0
            there[there] = seen[places[there]] <= self._seen[lost[there]]
            lost = lost[~there]
        names = ("user_hash", "alias_hash") if kind == "identify" else ("user_hash",)
        paths = self._paths if len(lost) else []
        return np.concatenate([column_in(paths, name)[self._order[lost]] for name in names])


def _earliest_seen(paths: Sequence[Path]) -> tuple[Hashes, np.ndarray, np.ndarray]:
    """Each distinct row's hash in order, when it was first seen, and where in the copies."""
    rows, seen = column_in(paths, "row_hash"), column_in(paths, "seen", np.int64)
    by_age = np.argsort(seen, kind="stable")
    distinct, first = np.unique(rows[by_age], return_index=True)
    return distinct, seen[by_age[first]], by_age[first]


def _by_day(
    parts: Mapping[str, Source] | Mapping[str, _Copy], without: Mapping[str, _Copy]
) -> dict[tuple[str, date], list[str]]:
    names = defaultdict(list)
    for name, part in parts.items():
        if name not in without:
            names[part.type, part.day].append(name)
    return names
