"""The options by which `import` and `report --events` read a table as it is."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from armwise.errors import InputError
from armwise_service.cli.setting_options import Command, replace_parameter

if TYPE_CHECKING:
    from armwise.files.events import EventMapping


def _option(flag: str, metavar: str, about: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=about, rich_help_panel="Reading a table")


_Texts = list[str] | None
_OPTIONS: dict[str, Any] = {
    "columns": Annotated[
        _Texts, _option("--column", "FIELD=COLUMN", "The column that holds a field.")
    ],
    "mapped": Annotated[_Texts, _option("--map", "NAME=TYPE", "The type that a name stands for.")],
    "skipped": Annotated[_Texts, _option("--skip", "NAME", "Leave out the rows of this type.")],
    "type": Annotated[
        str | None, _option("--type", "TYPE", "The type of all rows, such as purchase.")
    ],
    "tracker": Annotated[
        Literal["ga4", "snowplow"] | None,
        _option("--from", "NAME", "ga4 or snowplow. Default: known by its columns."),
    ],
    "sql": Annotated[
        str | None,
        _option("--sql", "QUERY", "Read a query's rows, from the files or postgresql://…."),
    ],
    "order_value": Annotated[
        Literal["line", "total"] | None,
        _option("--order-value", "line|total", "What the value is on each row of an order."),
    ],
    "skip_bad": Annotated[
        bool | None, _option("--skip-bad", "", "Go on, however many rows are bad.")
    ],
    "mapping_file": Annotated[Path | None, _option("--mapping", "FILE", "These options, as TOML.")],
}
MAPPING_OPTIONS = tuple(_OPTIONS)
# Called only where a table is read, as it loads PyArrow.
GetMapping = Callable[[], "EventMapping"]


def with_mapping(command: Command) -> Command:
    """Replace a command's `mapping` parameter by these options."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        command(mapping=functools.partial(_mapping, **given), **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [
        inspect.Parameter(n, keyword, default=None, annotation=a) for n, a in _OPTIONS.items()
    ]
    return replace_parameter(command, run, "mapping", options)


def _mapping(
    mapping_file: Path | None, columns: _Texts, mapped: _Texts, skipped: _Texts, **others: Any
) -> "EventMapping":
    import msgspec

    from armwise.files.events.mapping import EventMapping, mapping_of
    from armwise.files.events.type_names import SKIP

    filed = mapping_of(mapping_file)
    given = {name: value for name, value in others.items() if value is not None}
    given["columns"] = filed.columns | _pairs(columns or (), "--column", str.partition)
    given["events"] = filed.events | _pairs(mapped or (), "--map", str.rpartition)
    given["events"] |= dict.fromkeys(skipped or (), SKIP)
    return EventMapping(**msgspec.structs.asdict(filed) | given)


def _pairs(
    texts: Sequence[str], flag: str, split: Callable[[str, str], tuple[str, str, str]]
) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, sign, value = (part.strip() for part in split(text, "="))
        if not (name and sign):
            example = "user=customer" if flag == "--column" else "view=click"
            raise InputError(f"{flag} is {text!r}: write it as in {flag} {example}")
        pairs[name] = value
    return pairs
