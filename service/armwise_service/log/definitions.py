"""The experiments, placements and shared metrics: in the log, in memory, and in a copy on disk.

No key is ever removed and its revision only rises, so any two copies merge by taking the higher
revision of each. That is how an emptied Redis, or one that lost a write, gets them back.
"""

import fcntl
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from armwise.errors import InputError
from armwise_service.experiments.entries import (
    Entries,
    Entry,
    Experiments,
    decode_entry,
    experiments_in,
)
from armwise_service.log.base import FORMAT, LogBackend, LogUnavailableError, Write, check_format
from armwise_service.log.disk import off_loop, sync

E = TypeVar("E", bound=Entry)

# In the table `meta`: a random word that changes with every write to the experiments.
VERSION = "experiments-version"
_ATTEMPTS = 100

logger = logging.getLogger(__name__)


class _DefinitionsFile(msgspec.Struct):
    format: int
    experiments: list[msgspec.Raw] = []


def merged(*copies: Iterable[Entry]) -> dict[str, Entry]:
    """The highest revision under each key. On a tie the later copy wins."""
    best: dict[str, Entry] = {}
    for copy in copies:
        for entry in copy:
            if entry.key not in best or entry.revision >= best[entry.key].revision:
                best[entry.key] = entry
    return dict(sorted(best.items()))


def read_log(log: LogBackend) -> list[Entry]:
    """The entries that a log holds."""
    log.check(durable=False)
    return [decode_entry(stored) for stored in log.get_all("experiments").values()]


def read_copy(path: Path) -> list[Entry]:
    """The entries in the copy on disk."""
    return [decode_entry(stored) for stored in _read_stored(path)]


class Definitions:
    """One process's view of them."""

    def __init__(self, log: LogBackend, copy: Path) -> None:
        self.entries: Entries = {}
        # The experiments among them.
        self.current: Experiments = {}
        self.loaded = False
        # When the log last confirmed `current`, in epoch seconds.
        self.confirmed: float | None = None
        self.on_change: Callable[[Entries], None] | None = None
        self._log = log
        self._copy = copy
        self._version: bytes | None = None
        self._in_step = False
        self._decoded: dict[bytes, Entry] = {}
        self._lock = threading.RLock()

    def load_copy(self) -> None:
        """Take in the last good definitions from disk."""
        if self._copy.exists():
            self.offer(read_copy(self._copy))
            self.loaded = True

    def offer(self, entries: Iterable[Entry]) -> None:
        """Take in another copy. The next refresh gives the log whatever it lacks."""
        with self._lock:
            self._in_step = False
            self._show(merged(entries, self.entries.values()))

    def refresh(self) -> None:
        """Catch up with the log, and it with us. One small read if nothing has changed."""
        if self._log.get("meta", VERSION) != self._version or not self._in_step:
            with self._lock:
                self._synchronise()
        self.confirmed = time.time()

    def update(self, change: Callable[[Entries], E]) -> E:
        """Store what `change` makes of all entries, provided that none changed meanwhile."""
        return self.update_several(lambda entries: [change(entries)])[0]

    def update_several(self, change: Callable[[Entries], list[E]]) -> list[E]:
        """The same for entries that are stored all at once."""
        for _ in range(_ATTEMPTS):
            self.refresh()
            with self._lock:
                version, current = self._version, self.entries
            made = change(current)
            if not (changed := [new for new in made if new != current.get(new.key)]):
                return made
            for new in changed:
                if new.key in current and new.revision <= current[new.key].revision:
                    raise ValueError(f"a change to {new.key} must raise its revision")
            if self._write(version, changed):
                self.offer(changed)
                self._save()
                return made
        raise LogUnavailableError("the experiments are being changed by too many at once")

    def _synchronise(self) -> None:
        self._in_step = False
        for _ in range(_ATTEMPTS):
            # Read in this order, a version is never newer than the experiments that go with it.
            version = self._log.get("meta", VERSION)
            self._log.check(durable=False)
            self._decoded = {
                stored: self._decoded.get(stored) or decode_entry(stored)
                for stored in self._log.get_all("experiments").values()
            }
            logged = merged(self._decoded.values())
            self._show(merged(self.entries.values(), logged.values()))
            self.loaded = True
            self._save()
            lacking = [e for key, e in self.entries.items() if logged.get(key) != e]
            if not lacking:
                self._version, self._in_step = version, True
                return
            if self._write(version, lacking):
                logger.info("Put %d definitions into the log, which lacked them", len(lacking))
        raise LogUnavailableError("the experiments are being changed by too many at once")

    def _write(self, version: bytes | None, entries: Iterable[Entry]) -> bool:
        writes = [Write("experiments", e.key, msgspec.json.encode(e)) for e in entries]
        return self._log.swap(VERSION, version, secrets.token_hex(8).encode(), writes)

    def _show(self, entries: Entries) -> None:
        old = self.entries
        if entries != old:
            self.entries = {k: old[k] if old.get(k) == e else e for k, e in entries.items()}
            self.current = experiments_in(self.entries)
            if self.on_change:
                self.on_change(self.entries)

    def _save(self) -> None:
        current = self.entries
        try:
            off_loop(lambda: _merge_into_copy(self._copy, current))
        except OSError as error:
            logger.error("The experiments cannot be copied to disk: %s", error)


def _read_stored(path: Path) -> list[msgspec.Raw]:
    try:
        copy = msgspec.json.decode(path.read_bytes(), type=_DefinitionsFile)
    except FileNotFoundError:
        return []
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}): delete it, as it is only a copy") from None
    check_format(copy.format, str(path))
    return copy.experiments


def _merge_into_copy(path: Path, entries: Entries) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        # Processes take turns, so that a slow one cannot put back an older revision.
        fcntl.flock(folder, fcntl.LOCK_EX)
        known = {msgspec.json.encode(e): e for e in entries.values()}
        on_disk = [known.get(bytes(raw)) or decode_entry(raw) for raw in _read_stored(path)]
        newest = list(merged(on_disk, entries.values()).values())
        if newest != on_disk or not path.exists():
            draft = path.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode({"format": FORMAT, "experiments": newest}))
            sync(draft)
            draft.replace(path)
            os.fsync(folder)
    finally:
        os.close(folder)
