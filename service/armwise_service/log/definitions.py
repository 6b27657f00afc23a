"""The experiments: in the log, in each process's memory, and in a copy on disk.

An experiment is never deleted and its revision only rises, so any two copies merge by taking the
higher revision of each. That is how an emptied Redis, or one that lost a write, gets them back.
"""

import fcntl
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise_service.log.base import FORMAT, LogBackend, LogUnavailableError, Write, check_format
from armwise_service.log.disk import off_loop, sync

Experiments = Mapping[str, Experiment]

# In the table `meta`: a random word that changes with every write to the experiments.
VERSION = "experiments-version"
_ATTEMPTS = 100

logger = logging.getLogger(__name__)


class _DefinitionsFile(msgspec.Struct):
    format: int
    experiments: list[msgspec.Raw] = []


def merged(*copies: Iterable[Experiment]) -> dict[str, Experiment]:
    """The highest revision of each experiment, by key. On a tie the later copy wins."""
    best: dict[str, Experiment] = {}
    for copy in copies:
        for experiment in copy:
            if experiment.key not in best or experiment.revision >= best[experiment.key].revision:
                best[experiment.key] = experiment
    return dict(sorted(best.items()))


def decode_experiment(stored: bytes | msgspec.Raw) -> Experiment:
    try:
        return msgspec.json.decode(stored, type=Experiment)
    except msgspec.DecodeError as error:
        raise InputError(f"a stored experiment cannot be read: {error}") from None


def read_log(log: LogBackend) -> list[Experiment]:
    """The experiments that a log holds."""
    log.check(durable=False)
    return [decode_experiment(stored) for stored in log.get_all("experiments").values()]


def read_copy(path: Path) -> list[Experiment]:
    """The experiments in the copy on disk."""
    return [decode_experiment(stored) for stored in _read_stored(path)]


class Definitions:
    """One process's view of the experiments."""

    def __init__(self, log: LogBackend, copy: Path) -> None:
        self.current: Experiments = {}
        self.loaded = False
        # When the log last confirmed `current`, in epoch seconds.
        self.confirmed: float | None = None
        self.on_change: Callable[[Experiments], None] | None = None
        self._log = log
        self._copy = copy
        self._version: bytes | None = None
        self._in_step = False
        self._decoded: dict[bytes, Experiment] = {}
        self._lock = threading.RLock()

    def load_copy(self) -> None:
        """Take in the last good definitions from disk."""
        if self._copy.exists():
            self.offer(read_copy(self._copy))
            self.loaded = True

    def offer(self, experiments: Iterable[Experiment]) -> None:
        """Take in another copy. The next refresh gives the log whatever it lacks."""
        with self._lock:
            self._in_step = False
            self._show(merged(experiments, self.current.values()))

    def refresh(self) -> None:
        """Catch up with the log, and it with us. One small read if nothing has changed."""
        if self._log.get("meta", VERSION) != self._version or not self._in_step:
            with self._lock:
                self._synchronise()
        self.confirmed = time.time()

    def update(self, change: Callable[[Experiments], Experiment]) -> Experiment:
        """Store what `change` makes of all experiments, provided that none changed meanwhile."""
        for _ in range(_ATTEMPTS):
            self.refresh()
            with self._lock:
                version, current = self._version, self.current
            new = change(current)
            old = current.get(new.key)
            if new == old:
                return new
            if old is not None and new.revision <= old.revision:
                raise ValueError(f"a change to {new.key} must raise its revision")
            if self._write(version, [new]):
                self.offer([new])
                self._save()
                return new
        raise LogUnavailableError("the experiments are being changed by too many at once")

    def _synchronise(self) -> None:
        self._in_step = False
        for _ in range(_ATTEMPTS):
            # Read in this order, a version is never newer than the experiments that go with it.
            version = self._log.get("meta", VERSION)
            self._log.check(durable=False)
            self._decoded = {
                stored: self._decoded.get(stored) or decode_experiment(stored)
                for stored in self._log.get_all("experiments").values()
            }
            logged = merged(self._decoded.values())
            self._show(merged(self.current.values(), logged.values()))
            self.loaded = True
            self._save()
            lacking = [e for key, e in self.current.items() if logged.get(key) != e]
            if not lacking:
                self._version, self._in_step = version, True
                return
            if self._write(version, lacking):
                logger.info("Put %d experiments into the log, which lacked them", len(lacking))
        raise LogUnavailableError("the experiments are being changed by too many at once")

    def _write(self, version: bytes | None, experiments: Iterable[Experiment]) -> bool:
        writes = [Write("experiments", e.key, msgspec.json.encode(e)) for e in experiments]
        return self._log.swap(VERSION, version, secrets.token_hex(8).encode(), writes)

    def _show(self, experiments: Experiments) -> None:
        old = self.current
        if experiments != old:
            self.current = {k: old[k] if old.get(k) == e else e for k, e in experiments.items()}
            if self.on_change:
                self.on_change(self.current)

    def _save(self) -> None:
        current = self.current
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


def _merge_into_copy(path: Path, experiments: Experiments) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        # Processes take turns, so that a slow one cannot put back an older revision.
        fcntl.flock(folder, fcntl.LOCK_EX)
        known = {msgspec.json.encode(e): e for e in experiments.values()}
        on_disk = [known.get(bytes(raw)) or decode_experiment(raw) for raw in _read_stored(path)]
        newest = list(merged(on_disk, experiments.values()).values())
        if newest != on_disk or not path.exists():
            draft = path.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode({"format": FORMAT, "experiments": newest}))
            sync(draft)
            draft.replace(path)
            os.fsync(folder)
    finally:
        os.close(folder)
