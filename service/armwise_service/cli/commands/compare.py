"""`armwise compare`: the report of any finished test, from a table."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from armwise.errors import InputError
from armwise_service.cli.commands._quick_start import quick_imports
from armwise_service.cli.output import JsonFlag, print_json, progress

app = typer.Typer()


class BlankChoice(StrEnum):
    """What an empty cell of a metric means."""

    ZERO = "zero"
    SKIP = "skip"


def _column(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=help, metavar="COL", show_default=False)
    return option


class _TakesLists(TyperCommand):
    """Reads `TABLE --metric a b` as `TABLE --metric a --metric b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Where the table does not come first, any later word may be it.
        if not args or args[0].startswith("-"):
            return super().parse_args(ctx, args)
        spread: list[str] = []
        for word in args:
            if spread[-2:-1] in (["--metric"], ["--lower-is-better"]) and not word.startswith("-"):
                spread.append(spread[-2])
            spread.append(word)
        return super().parse_args(ctx, spread)


@app.command(cls=_TakesLists)
def compare(
    table: Annotated[Path, typer.Argument(help="CSV, TSV, gzip, Parquet, xlsx or JSON Lines.")],
    arm: Annotated[str, _column("The column that holds each user's arm.")],
    control: Annotated[str, typer.Option(metavar="NAME", help="The arm to compare against.")],
    metric: Annotated[
        list[str],
        _column(
            "A column, COL=VALUE to count a value, or COL/COL for a ratio. "
            "Give one or more; the first decides the verdict."
        ),
    ],
    user: Annotated[str | None, _column("Sum the rows that share this id into one user.")] = None,
    covariate: Annotated[
        str | None, _column("A value from before the test, which narrows the intervals (CUPED).")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="ARM=W,...", help="The planned split, to check the arms' sizes."),
    ] = None,
    lower_is_better: Annotated[
        list[str] | None, _column("A metric that should fall, such as churn. Give one or more.")
    ] = None,
    blank: Annotated[
        BlankChoice | None,
        typer.Option(help="Whether an empty cell is 0, or leaves its user out of that metric."),
    ] = None,
    rows_are_users: Annotated[
        bool,
        typer.Option(
            "--rows-are-users",
            metavar="",
            help="Take each row as a user, though rows look like repeats.",
        ),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write HTML, Markdown, CSV and JSON.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Judge any finished test from a table with one row per user."""
    with quick_imports():
        from armwise.reporting.compare import compare as compare_table

    with progress(f"Reading {table}"):
        report = compare_table(
            table,
            arm=arm,
            control=control,
            metrics=metric,
            user=user,
            covariate=covariate,
            weights=None if weights is None else _weights(weights),
            lower_is_better=lower_is_better or (),
            blank=blank.value if blank else None,
            rows_are_users=rows_are_users,
        )
    if out is not None:
        from armwise.render.folder import write_folder

        typer.echo(f"Wrote {write_folder([report], out)}", err=True)
    if json:
        print_json(report)
    else:
        from armwise.render.terminal import print_report

        print_report(report)


def _weights(text: str) -> dict[str, float]:
    weights = {}
    for pair in text.rstrip(", ").split(","):
        name, _, weight = (part.strip() for part in pair.rpartition("="))
        problem = InputError(f"--weights has {pair!r}: write each arm once, as in a=90,b=10")
        if not name or name in weights:
            raise problem
        try:
            weights[name] = float(weight.removesuffix("%"))
        except ValueError:
            raise problem from None
    return weights
