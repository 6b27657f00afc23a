"""`armwise metric`: metrics that all experiments share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import msgspec
import typer

from armwise_service.cli.output import JsonFlag, print_result
from armwise_service.cli.service_client import Client, UrlOption, author
from armwise_service.cli.setting_options import DataOption
from armwise_service.settings import Settings

if TYPE_CHECKING:
    from armwise.model.own_metrics import OwnMetric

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
    before, lines = fetch_shared(client), []
    for name, metric in metrics.items():
        headers = {"Content-Type": "application/json", "From": author()}
        client.send("PUT", _path(name), "admin", msgspec.json.encode(metric), headers)
        if before.get(name) == metric:
            lines.append(f"{name} is unchanged.")
        else:
            lines.append(f"{'Updated' if name in before else 'Created'} {name}.")
    print_result({"metrics": metrics}, lines, json)


@group.command("list")
def list_all(url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False) -> None:
    """List the shared metrics."""
    from armwise_service.cli.experiment_text import metric_listing

    metrics = fetch_shared(Client.connect(url, data, "read"))
    print_result({"metrics": metrics}, metric_listing(metrics), json)


@group.command()
def show(
    name: NameArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Show a shared metric's definition."""
    from armwise.model.own_metrics import OwnMetric
    from armwise_service.cli.experiment_text import metric_details

    client = Client.connect(url, data, "read")
    metric = client.decoded(client.send("GET", _path(name), "read"), OwnMetric)
    print_result(metric, metric_details(name, metric), json)


@group.command()
def remove(
    name: NameArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Remove a shared metric. An experiment that judges it keeps its own copy."""
    client = Client.connect(url, data, "admin")
    client.send("DELETE", _path(name), "admin", headers={"From": author()})
    print_result({"removed": name}, [f"{name} is removed."], json)


def fetch_shared(client: Client) -> dict[str, "OwnMetric"]:
    """The service's shared metrics, by name."""
    from armwise.model.own_metrics import OwnMetric

    listed = client.send("GET", "/v1/metrics", "read")
    return client.decoded(listed, dict[str, dict[str, OwnMetric]])["metrics"]


def _path(name: str) -> str:
    return f"/v1/metrics/{quote(name, safe='', errors='replace')}"
