"""What every command's output shares: JSON alone on standard output, progress on a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated

import msgspec
import typer

JsonFlag = Annotated[bool, typer.Option("--json", metavar="", help="Print only JSON.")]


def print_json(value: object) -> None:
    """Write a value to standard output as indented JSON."""
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")
    sys.stdout.buffer.flush()


def print_result(value: object, lines: Iterable[str], as_json: bool) -> None:
    """Print a value for programs, or some lines about it for people."""
    from armwise.render.text import plain

    if as_json:
        print_json(value)
    else:
        print("\n".join(map(plain, lines)))


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal's standard error. Yields a function that changes its text."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(doing)) as status:
        yield lambda text: status.update(Text(text))


def tell(text: str) -> None:
    """Say something beside the output, on standard error."""
    from armwise.render.text import plain

    print(f"armwise: {plain(text)}", file=sys.stderr)
