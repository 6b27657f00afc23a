"""Opening a file: what it holds, and its text."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, TextIO, cast

from armwise.errors import InputError
from armwise.files.names import listed

FilePath = str | os.PathLike[str]
Kind = Literal["parquet", "workbook", "json", "text"]

_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_SIGNATURES: dict[bytes, Kind] = {
    b"PAR1": "parquet",
    _ZIP: "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
# A zip that holds one of these is an xlsx or ods file.
_IN_WORKBOOKS = {"[Content_Types].xml", "mimetype"}
_UNPACKED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
# What a zip or a folder holds besides its data: `_SUCCESS`, `.DS_Store`, `README.txt`.
NOT_DATA = re.compile(r"(?i)(^|/)(\.[^/]*|_[^/=]*|(readme|licen[cs]e|manifest)(\.\w+)?)(/|$)|/$")
_JSON = re.compile(r'(\s*(```|//).*)*\s*(\{\s*["\'}]|\[\s*[{\]])')


@dataclass(frozen=True)
class LocalCopy:
    """A temporary file that messages call by the name of what it was made from."""

    path: Path
    name: str

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name


def kind_of(path: FilePath) -> Kind:
    """What a file holds, by its content: names are often wrong."""
    if (kind := _SIGNATURES.get(_signature(path))) and not _zipped_table(path):
        return kind
    with open_bytes(path) as packed:
        if packed.read(4) in _SIGNATURES:
            raise InputError(f"{path} holds Parquet, a workbook or another zip: unpack it first")
    with open_text(path) as text:
        return "json" if _JSON.match(text.read(1000)) else "text"


@contextmanager
def open_bytes(path: FilePath) -> Iterator[IO[bytes]]:
    """The content of a file, which may be gzipped or the one table of a zip."""
    try:
        if member := _zipped_table(path):
            with zipfile.ZipFile(Path(path)) as archive, archive.open(member) as stream:
                yield stream
        else:
            with (gzip.open if _signature(path).startswith(_GZIP) else open)(path, "rb") as file:
                yield cast(IO[bytes], file)
    except UnicodeDecodeError:
        raise InputError(
            f'{path} is not UTF-8 text: save it again as UTF-8 (in Excel, "CSV UTF-8"; '
            'in Notepad, Encoding "UTF-8"; in PowerShell, Out-File -Encoding utf8)'
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(
            f"{path} is a damaged or unfinished gzip or zip file: copy it again"
        ) from None


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """The same as UTF-8 text. Lines keep their own endings."""
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")


def line_blocks(path: FilePath, size: int) -> Iterator[tuple[bytes, bytes]]:
    """The same in blocks of whole lines, each with the byte that ends its lines."""
    with open_bytes(path) as stream:
        while block := stream.read(size) + stream.readline():
            if not block.isascii():
                block.decode()
            yield block, b"\n" if block.find(b"\n", 0, -1) >= 0 else b"\r"


def read_text(path: FilePath) -> str:
    """The whole text of a file, with every line ending as a newline."""
    with open_text(path) as text:
        return text.read().replace("\r\n", "\n").replace("\r", "\n")


def _zipped_table(path: FilePath) -> str | None:
    """The name of a zip's one file. None for a workbook, and for what is no zip."""
    if _signature(path) != _ZIP or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(Path(path)) as archive:
        if _IN_WORKBOOKS.intersection(archive.namelist()):
            return None
        files = [file for file in archive.infolist() if not NOT_DATA.search(file.filename)]
    if len(files) != 1:
        names = listed([file.filename for file in files]) or "no table"
        raise InputError(f"{path} holds {names}: unzip it, and give the one file that you mean")
    if files[0].flag_bits & 1 or files[0].compress_type not in _UNPACKED:
        raise InputError(f"{path} has a password or an unusual compression: unzip it first")
    return files[0].filename


def _signature(path: FilePath) -> bytes:
    file = Path(path)
    try:
        # A pipe could be read only once, and the readers look at a file's start first.
        if file.exists() and not file.is_file():
            raise InputError(f"{path} is a folder or a pipe: give the path of a saved file")
        with file.open("rb") as stream:
            return stream.read(4)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
