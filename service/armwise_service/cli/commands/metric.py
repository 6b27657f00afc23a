"""`armwise metric`: metrics that all experiments share."""

import typer

app = typer.Typer()
