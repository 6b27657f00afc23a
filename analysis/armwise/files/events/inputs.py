"""From what a user names (files, folders, patterns, S3, standard input) to local files."""

import fnmatch
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from armwise.errors import InputError
from armwise.files.names import listed
from armwise.files.problems import Problems
from armwise.files.s3 import open_s3, without_secrets
from armwise.files.tables.sources import Source
from armwise.files.text import NOT_DATA, FilePath, LocalCopy

STANDARD_INPUT = "-"
# A folder's files are taken if their names end so, or have no ending, as a warehouse's parts do.
_TABLE = re.compile(
    r"(?i)(\.(csv|tsv|txt|(nd)?jsonl?|parquet|pq|xlsx?|ods|gz|zip|\d+)|(^|/)[^./]+)$"
)
_PATTERN = re.compile(r"[*?\[]")


def local_sources(given: Iterable[Source], folder: Path, problems: Problems) -> Iterator[Source]:
    """Each table once. A copy in `folder` lasts until the next source is asked for."""
    seen: set[Path] = set()
    for source in given:
        if not isinstance(source, str | os.PathLike):
            yield source
        elif str(source) == STANDARD_INPUT:
            if sys.stdin.isatty():
                raise InputError("`-` reads standard input, which is a terminal: pipe a table in")
            yield from _copy(sys.stdin.buffer, "standard input", folder)
        elif "://" in str(source):
            yield from _from_s3(str(source), folder, problems)
        elif Path(source).is_fifo():
            with Path(source).open("rb") as pipe:
                yield from _copy(pipe, str(source), folder)
        else:
            for path in _files(source, problems):
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    yield path


def _files(source: FilePath, problems: Problems) -> Iterator[Path]:
    paths = [Path(source)]
    if not paths[0].exists() and _PATTERN.search(str(source)):
        paths = sorted(map(Path, glob.glob(str(paths[0].expanduser()), recursive=True)))  # noqa: PTH207
        paths = [path for path in paths if not NOT_DATA.search(path.name)]
        if not paths:
            raise InputError(f"no file matches {source}")
    for path in paths:
        if path.is_dir():
            inside = [
                file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()
            ]
            yield from (path / name for name in _tables(inside, str(path), problems))
        else:
            yield path


def _tables(names: Sequence[str], place: str, problems: Problems) -> list[str]:
    names = sorted(name for name in names if not NOT_DATA.search(name))
    if others := [name for name in names if not _TABLE.search(name)]:
        problems.note(f"{place}: files that are no table are ignored: {listed(others)}")
    if len(others) == len(names):
        raise InputError(f"{place} holds no table" + (f", only {listed(others)}" if others else ""))
    return [name for name in names if _TABLE.search(name)]


def _from_s3(url: str, folder: Path, problems: Problems) -> Iterator[LocalCopy]:
    from pyarrow import fs

    shown = without_secrets(url)
    if not url.startswith("s3://"):
        advice = "add --sql QUERY" if url.startswith("postgres") else "download it first"
        raise InputError(f"{shown} is no file, folder or s3:// address: {advice}")
    filesystem, path = open_s3(url, shown)
    root = _PATTERN.split(path)[0].rpartition("/")[0] if _PATTERN.search(path) else path
    try:
        paths = [path]
        if root != path or not filesystem.get_file_info(path).is_file:
            found = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
            keys = [info.path for info in found if info.is_file]
            keys = keys if root == path else fnmatch.filter(keys, path)
            names = _tables([key[len(root) + 1 :] for key in keys], shown, problems)
            paths = [f"{root}/{name}" for name in names]
        for path in paths:
            with filesystem.open_input_stream(path, compression=None) as stream:
                yield from _copy(stream, f"s3://{path}", folder)
    except OSError as error:
        cause = "there is nothing there" if isinstance(error, FileNotFoundError) else error
        raise InputError(f"cannot read {shown}: {cause}") from None


def _copy(stream: IO[bytes], name: str, folder: Path) -> Iterator[LocalCopy]:
    """Readers look at a file's start first, and Parquet is read from its end."""
    with tempfile.TemporaryDirectory(dir=folder) as own:
        path = Path(own, "copy")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
        yield LocalCopy(path, name)
