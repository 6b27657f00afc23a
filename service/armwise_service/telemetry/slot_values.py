"""Where a web worker's counts are kept: in the files that prometheus_client sums at a scrape.

Its own class for that takes a lock and asks for the process's id at every count, which a worker
with one thread and a fixed slot can do without.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from prometheus_client.mmap_dict import MmapedDict, mmap_key


class _Value:
    def __init__(
        self,
        folder: Path,
        slot: int,
        kind: str,
        family: str,
        name: str,
        labels: Sequence[str],
        label_values: Sequence[str],
        about: str,
        **_: object,
    ) -> None:
        file = _opened(folder / f"{kind}_{slot}.db")
        self._key = mmap_key(family, name, list(labels), list(label_values), about)
        self._value, self._write = file.read_value(self._key)[0], file.write_value

    def inc(self, amount: float) -> None:
        self._value += amount
        self._write(self._key, self._value, 0.0)


def values_in(folder: Path, slot: int) -> Any:
    """A class for prometheus_client's `values.ValueClass`."""
    return partial(_Value, folder, slot)


@cache
def _opened(path: Path) -> Any:
    return MmapedDict(str(path))  # type: ignore[no-untyped-call]
