"""`armwise catalogue`: the item catalogue."""

import typer

app = typer.Typer()
