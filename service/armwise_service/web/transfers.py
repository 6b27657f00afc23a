"""Runs `armwise import`, `export` and `catalogue` as child processes.

A web worker only passes bytes on, so it loads no DuckDB or PyArrow and goes on assigning.
"""

import errno
import fcntl
import logging
import os
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

import gevent

from armwise.errors import InputError
from armwise_service.settings import Settings, armwise_command
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.transfer_limits import MAX_SECONDS

_PARQUET_MARK = b"PAR1"
_PIECE_BYTES = 2**16
_NICENESS = 10
# A client that reads nothing for this long gives up its turn.
_STALLED_SECONDS = 300
# The exit code with which a command refuses its input.
_REFUSED = 2

logger = logging.getLogger(__name__)


class Transfers:
    """One at a time among the web workers that share the folder, as each may take a GiB."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder

    def import_events(self, pieces: Iterable[bytes], *, dry_run: bool) -> bytes:
        """Import a Parquet file that is still arriving. Gives the command's JSON."""
        # Always the same name, so that what a killed worker left is overwritten.
        upload = self._folder / "upload.parquet"
        arguments = ["import", str(upload), "--json", *(["--dry-run"] if dry_run else [])]
        return self._with_upload(_only_parquet(pieces), upload, arguments)

    def import_catalogue(self, pieces: Iterable[bytes], *, replace: bool) -> bytes:
        """The same for a table of items, in any format."""
        upload = self._folder / "the body"
        arguments = ["catalogue", "import", str(upload), "--json", *["--replace"] * replace]
        return self._with_upload(pieces, upload, arguments)

    def catalogue_summary(self) -> bytes:
        """It has a turn of its own, so that a reader never holds up an import."""
        with self._locked("summary", "the catalogue is being read for another request") as lock:
            return b"".join(self._output(["catalogue", "show", "--json"], lock))

    def _with_upload(self, pieces: Iterable[bytes], upload: Path, arguments: list[str]) -> bytes:
        with self._turn() as lock:
            try:
                _save(pieces, upload)
                return b"".join(self._output(arguments, lock))
            finally:
                gevent.get_hub().threadpool.apply(upload.unlink, kwds={"missing_ok": True})

    def export_events(self, format: str, types: Sequence[str]) -> Generator[bytes]:
        """The export, piece by piece. A failure before the first piece is raised here."""
        pieces = self._export(["export", f"--format={format}", *(f"--type={t}" for t in types)])
        next(pieces)
        return pieces

    def _export(self, arguments: list[str]) -> Generator[bytes]:
        with self._turn() as lock:
            output = self._output(arguments, lock)
            try:
                piece = next(output, b"")
                yield b""
                try:
                    while piece:
                        with gevent.Timeout(_STALLED_SECONDS, _cut_off()):
                            yield piece
                        gevent.sleep(0)
                        piece = next(output, b"")
                except (InputError, RefusalError) as error:
                    logger.error("An export broke off: %s", error)
                    raise _cut_off() from None
            finally:
                output.close()

    def _turn(self) -> AbstractContextManager[IO[str]]:
        return self._locked("lock", "another import or export is running")

    @contextmanager
    def _locked(self, name: str, busy: str) -> Iterator[IO[str]]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / name).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RefusalError(429, f"{busy}: try again when it has ended") from None
            yield lock

    def _output(self, arguments: list[str], lock: IO[str]) -> Generator[bytes]:
        """What a command prints. It ends in an error unless the command succeeds."""
        with (
            tempfile.TemporaryFile(dir=self._folder) as complaints,
            subprocess.Popen(
                armwise_command(*arguments),
                env=os.environ | self._settings.environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=complaints,
                # It keeps the turn even if this worker is killed.
                pass_fds=[lock.fileno()],
            ) as child,
        ):
            assert child.stdout is not None
            overdue = gevent.spawn_later(MAX_SECONDS, child.kill)
            try:
                with suppress(ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
                while piece := child.stdout.read(_PIECE_BYTES):
                    yield piece
                code = child.wait()
            finally:
                overdue.kill(block=False)
                child.kill()
            if code:
                complaints.seek(0)
                raise self._failure(arguments[0], code, complaints.read().decode(errors="replace"))

    def _failure(self, command: str, code: int, said: str) -> Exception:
        if code == _REFUSED:
            reason = said.split("armwise: ", 1)[-1].strip()
            return InputError(reason.replace(f"{self._folder}{os.sep}", ""))
        logger.error("`armwise %s` ended with code %d: %s", command, code, said)
        if code < 0:
            return RefusalError(
                500,
                f"the {command} was killed, for lack of memory or after {MAX_SECONDS} s: "
                "do it in parts, or on the server",
            )
        return RefusalError(500, f"the {command} failed: the service's log has the cause")


def _save(pieces: Iterable[bytes], path: Path) -> None:
    # A real thread waits for the disk, so that other requests do not.
    in_thread = gevent.get_hub().threadpool.apply
    with path.open("wb", buffering=0) as file:
        for piece in pieces:
            if in_thread(_write, (file, piece)) < len(piece):
                raise RefusalError(507, "the service's temporary folder has no room for the file")


def _only_parquet(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The refusal waits for the body's end, or a client that is still sending would miss it."""
    start = b""
    for piece in pieces:
        start = (start + piece[: len(_PARQUET_MARK)])[: len(_PARQUET_MARK)]
        yield piece
    if start != _PARQUET_MARK:
        raise InputError("the body is not Parquet: `armwise import --url` converts other files")


def _write(file: IO[bytes], piece: bytes) -> int:
    """The bytes written. gevent would print an error that left its thread."""
    try:
        return file.write(piece)
    except OSError:
        return 0


def _cut_off() -> OSError:
    """On this gunicorn closes the connection, without the chunk that ends a whole body."""
    return ConnectionResetError(errno.ECONNRESET, "the export was cut off")
