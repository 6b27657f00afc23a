"""`armwise metric`: metrics that all experiments share."""

from pathlib import Path
from typing import Annotated

import typer

from armwise_service.cli.output import JsonFlag, print_result
from armwise_service.cli.service_client import Client, UrlOption
from armwise_service.cli.setting_options import DataOption
from armwise_service.settings import Settings

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Define metrics once for all experiments.")
app.add_typer(group, name="metric")

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The metric's name.")]
_DATA = Settings().data


@group.command()
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Metrics, as TOML or JSON.")],
    url: UrlOption = None,
    data: DataOption = _DATA,
    json: JsonFlag = False,
) -> None:
    """Create or update each metric in a file. The others stay as they are."""
    from armwise.files.definitions import read_metrics

    metrics = read_metrics(file)
    client = Client.connect(url, data, "admin")
    before, lines = client.metrics(), []
    for name, metric in metrics.items():
        client.put_metric(name, metric)
        if before.get(name) == metric:
            lines.append(f"{name} is unchanged.")
        else:
            lines.append(f"{'Updated' if name in before else 'Created'} {name}.")
    print_result({"metrics": metrics}, lines, json)


@group.command("list")
def list_all(url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False) -> None:
    """List the shared metrics."""
    from armwise_service.cli.experiment_text import metric_listing

    metrics = Client.connect(url, data, "read").metrics()
    print_result({"metrics": metrics}, metric_listing(metrics), json)


@group.command()
def show(
    name: NameArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Show a shared metric's definition."""
    from armwise_service.cli.experiment_text import metric_details

    metric = Client.connect(url, data, "read").metric(name)
    print_result(metric, metric_details(name, metric), json)


@group.command()
def remove(
    name: NameArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Remove a shared metric. An experiment that judges it keeps its own copy."""
    Client.connect(url, data, "admin").delete_metric(name)
    print_result({"removed": name}, [f"{name} is removed."], json)
