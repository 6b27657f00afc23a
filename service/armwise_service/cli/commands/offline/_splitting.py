"""The options that `split` and `backtest` share."""

from pathlib import Path
from typing import Annotated

import typer

from armwise.results.backtest import Method

Table = Annotated[
    Path | None,
    typer.Argument(
        metavar="[TABLE]",
        help="Ratings or clicks: user, item, and perhaps rating and time. "
        "Without it, Armwise's own log is read.",
    ),
]
By = Annotated[
    Method,
    typer.Option(
        metavar="METHOD",
        help="What to hide: time (the latest rows), last (each user's latest), leave-one-out, "
        "random, kfold or users.",
    ),
]
Share = Annotated[float | None, typer.Option(help="The part to hide; by default 0.2.")]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="With --by time: hide all from this time or epoch number on, in place of --share.",
    ),
]
Given = Annotated[
    int,
    typer.Option(
        metavar="N", help="With --by users: how many of each one's items stay in training."
    ),
]
Named = Annotated[
    str | None, typer.Option(metavar="COL", help="The name of that column, if it is unusual.")
]
Time = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column of times if it has an unusual name, or none."),
]
Rating = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column of ratings if it has an unusual name, or none."),
]
