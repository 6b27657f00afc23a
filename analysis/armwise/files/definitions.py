"""The file of an experiment, a placement or metrics: TOML as people save it, or JSON."""

import re
import tomllib
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from armwise.errors import InputError
from armwise.files.fields import explain
from armwise.files.names import quoted
from armwise.files.text import FilePath, read_text
from armwise.model.definition import Definition
from armwise.model.experiment import Experiment
from armwise.model.own_metrics import OwnMetric
from armwise.model.placement import Placement
from armwise.model.shared_metrics import check_shared

T = TypeVar("T")

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# What a line that TOML refuses may hold -> what to do about it.
_SLIPS = {
    r"[“”‘’„«»]": 'replace the curly quotes with straight ones (")',
    r"[\u00a0\u202f\u200b\u3000]": "replace the no-break or invisible space with a plain one",
    r"^\s*```": "remove this code fence",
    r"=\s*(True|False|TRUE|FALSE|(?i:yes|no))\s*(#|$)": "write true or false, in lower case",
    r"=\s*[\d.]+\s*%": "write a share as a plain number, such as 0.05 for 5%",
    r"=\s*\d+,\d": "write numbers with a decimal point and no thousands marks",
    r"=\s*\d+[/.]\d+[/.]\d+": "write a date as 2026-03-02, or a time as 2026-03-02T09:00:00Z",
    r"=\s*\d{4}-\d\d-\d\d[T ]": "write a time as 2026-03-02T09:00:00Z, or end it like +01:00",
    r"^\s*\[arms\]": "start each arm with [[arms]], in double brackets",
    r"^\s*[\w.-]+\s*:": "write `name = value`, with an equals sign",
    r"=\s*(#|$)": "give it a value, or remove the line",
    r"=\s*(?!true|false)[^\W\d]": 'put text in quotes, as in key = "home-feed"',
}


def read_experiment(
    path: FilePath, complete: Callable[[dict[str, Any]], dict[str, Any]] = dict
) -> Experiment:
    """The experiment in a file, with its pauses and history where the file has them.

    `complete` may add to its fields before they are checked.
    """
    fields = _load_some(path, "a definition needs `key`, `control` and two [[arms]]")
    return _checked(path, complete(fields), Experiment)


def read_metrics(path: FilePath) -> dict[str, OwnMetric]:
    """The tables [metrics.NAME], [plan.metrics.NAME] or [NAME], or one metric named as its file."""
    needs = "give each metric a table [metrics.NAME], with its `kind` and `event`"
    tables = _load_some(path, needs)
    if any(isinstance(tables.get(field), str) for field in ("kind", "event")):
        tables = {Path(path).stem: tables}
    for outer in ("plan", "metrics"):
        if isinstance(inner := tables.get(outer), dict) and "kind" not in inner:
            tables = inner
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{path} does not hold only metrics: {needs}")
    found = {n: _checked(f"{path}, {quoted(n)}", table, OwnMetric) for n, table in tables.items()}
    for name, metric in found.items():
        check_shared(name, metric)
    return found


def read_placement(path: FilePath) -> Placement:
    """The placement in a file."""
    return read_fields(path, Placement, "a placement needs a `name` and a [default]")


def read_fields(path: FilePath, kind: type[T], needs: str) -> T:
    """A file of TOML or JSON as a checked value. `needs` says what an empty file lacks."""
    return _checked(path, _load_some(path, needs), kind)


def _load_some(path: FilePath, needs: str) -> dict[str, Any]:
    if not (fields := _load(path)):
        raise InputError(f"{path} is empty: {needs}")
    return fields


def _checked(path: FilePath, fields: dict[str, Any], kind: type[T]) -> T:
    try:
        # By way of JSON's types, so that `params` holds what it would after a trip to the service.
        return msgspec.convert(msgspec.to_builtins(fields), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {explain(error, fields, kind)}") from None


def read_definition(path: FilePath) -> Definition:
    """The fields of a file that an author sets, without any state or history."""
    experiment = read_experiment(path)
    return Definition(**{name: getattr(experiment, name) for name in Definition.__struct_fields__})


def _load(path: FilePath) -> dict[str, Any]:
    text = read_text(path)
    try:
        is_json = text.lstrip().startswith("{")
        fields: dict[str, Any] = msgspec.json.decode(text) if is_json else tomllib.loads(text)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(_toml_message(path, text, str(error))) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a definition") from None
    return fields | {name: _moment(fields[name]) for name in ("start", "stop") if name in fields}


def _moment(value: object) -> object:
    """A day alone means its first moment in UTC, as the looks do."""
    if isinstance(value, str) and _DATE.fullmatch(value):
        return f"{value}T00:00:00Z"
    return datetime.combine(value, time(), UTC) if type(value) is date else value


def _toml_message(path: FilePath, text: str, error: str) -> str:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r" \(at (?:line (\d+).*|end of document)\)$", error)
    number = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    line = lines[number - 1]
    fix = next((fix for slip, fix in _SLIPS.items() if re.search(slip, line)), None)
    if error.startswith("Cannot overwrite"):
        fix = "this field is set twice: keep one"
    cause = fix or (error[: place.start()] if place else error)
    return f"{path}, line {number}: {quoted(line.strip())} is not valid TOML: {cause}"
