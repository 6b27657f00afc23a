"""Loading the libraries for a command that reads a file and ends, where that is half its time."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Import the command's work inside this."""
    # The matrices are tiny, and idle threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # What is imported lives to the end, so collecting it is in vain, both now and on exit.
    gc.disable()
    try:
        yield
        _start_pyarrow()
    finally:
        gc.freeze()
        gc.enable()


def _start_pyarrow() -> None:
    """PyArrow would load pandas, only to ask whether its first value is a pandas object."""
    import pyarrow

    sys.meta_path.insert(0, _NoPandas)
    try:
        pyarrow.scalar(0)
    finally:
        sys.meta_path.remove(_NoPandas)
