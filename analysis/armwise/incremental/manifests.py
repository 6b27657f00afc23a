"""What the cache knows of its own files. Anything that does not match is made again."""

import hashlib
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec

import armwise

_State = TypeVar("_State")
# Whatever writes to a file changes one of these.
Stat = tuple[int, int]


def stat_of(path: Path) -> Stat | None:
    """A file's size and time of change, or None if it is gone."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def made_durable(path: Path) -> Stat:
    """The same for a file that was just written, once a power cut can no longer empty it."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
        found = os.fstat(file.fileno())
    return found.st_size, found.st_mtime_ns


def write_manifest(path: Path, state: object) -> None:
    """Replace a manifest at once."""
    content, draft = msgspec.json.encode(state), path.with_suffix(".draft")
    draft.write_bytes(_seal(content) + b"\n" + content)
    draft.replace(path)


def read_manifest(path: Path, kind: type[_State]) -> _State | None:
    """None if it is missing or damaged, or if other code wrote it."""
    try:
        seal, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return msgspec.json.decode(content, type=kind) if seal == _seal(content) else None


def _seal(content: bytes) -> bytes:
    return hashlib.sha256(_code() + content).hexdigest().encode()


@cache
def _code() -> bytes:
    """Stands for all that decides what is stored, so that no upgrade reads an older cache."""
    root, digest = Path(armwise.__file__).parent, hashlib.sha256(version("duckdb").encode())
    for part in ("incremental", "metrics", "model", "queries", "ranking"):
        for path in sorted((root / part).rglob("*")):
            if path.suffix in (".py", ".sql"):
                digest.update(path.read_bytes())
    return digest.digest()
