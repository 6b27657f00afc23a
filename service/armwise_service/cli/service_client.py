"""The commands' client of a running service."""

import getpass
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Self, TypeVar
from urllib.parse import quote

import msgspec
import typer

from armwise.errors import InputError
from armwise_service.keys import Role, key_file, keys_in_environment, keys_in_file, variable
from armwise_service.settings import DEFAULT_URL, as_url

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from armwise.model.experiment import Experiment
    from armwise.model.placement import Placement
    from armwise.results.report import Report
    from armwise_service.assignment.overview import PlacementOverview

_TIMEOUT_SECONDS = 30

UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url", envvar="ARMWISE_URL", help="The service's address, such as http://HOST:8400."
    ),
]
T = TypeVar("T")


class ServiceError(InputError):
    """The service refused a request."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class _Problem(msgspec.Struct):
    detail: str


class Client:
    """Each failure is an InputError whose one line says what to do."""

    def __init__(self, url: str, key: str) -> None:
        self._url = as_url(url)
        self._key = key

    @classmethod
    def connect(cls, url: str | None, data: Path, role: Role) -> Self:
        """A client with a key for the role: from the environment, else from the data folder."""
        keys = (
            keys_in_environment(role)
            or keys_in_environment("admin")
            or keys_in_file(data, role)
            or keys_in_file(data, "admin")
        )
        if not keys:
            raise InputError(
                f"no {role} key: set {variable(role)}, or give --data the folder of "
                f"`armwise serve` (there is no {key_file(data, role)})"
            )
        return cls(url or DEFAULT_URL, keys[0])

    def experiments(self, *, with_archived: bool = False) -> list["Experiment"]:
        """The experiments, by key."""
        from armwise.model.experiment import Experiment

        path = "/v1/experiments?all=true" if with_archived else "/v1/experiments"
        return self._call("GET", path, dict[str, list[Experiment]])["experiments"]

    def experiment(self, key: str) -> "Experiment":
        """One experiment."""
        from armwise.model.experiment import Experiment

        return self._call("GET", _path(key), Experiment)

    def report(self, key: str) -> "Report":
        """The worker's latest report."""
        from armwise.results.report import Report

        return self._call("GET", f"{_path(key)}/report", Report)

    def put(self, experiment: "Experiment", based_on: int | None) -> "Experiment":
        """Store a definition, if the service still has that revision, or for None none at all."""
        condition = {"If-None-Match": "*"} if based_on is None else {"If-Match": f'"{based_on}"'}
        return self._call("PUT", _path(experiment.key), type(experiment), experiment, condition)

    def command(self, key: str, action: str, body: object = None) -> "Experiment":
        """Start, pause, stop or the like."""
        from armwise.model.experiment import Experiment

        return self._call("POST", f"{_path(key)}/{action}", Experiment, body)

    def delete(self, key: str) -> None:
        """Delete a draft."""
        self._call("DELETE", _path(key), type(None))

    def placements(self) -> list["PlacementOverview"]:
        """What each placement serves."""
        from armwise_service.assignment.overview import PlacementOverview

        return self._call("GET", "/v1/placements", dict[str, list[PlacementOverview]])["placements"]

    def placement(self, name: str) -> "PlacementOverview":
        """What one placement serves."""
        from armwise_service.assignment.overview import PlacementOverview

        return self._call("GET", _path(name, "placements"), PlacementOverview)

    def put_placement(self, placement: "Placement") -> "PlacementOverview":
        """Store a placement's default."""
        from armwise_service.assignment.overview import PlacementOverview

        return self._call("PUT", _path(placement.name, "placements"), PlacementOverview, placement)

    def send(
        self,
        method: str,
        path: str,
        role: Role,
        body: bytes | BinaryIO | None = None,
        headers: dict[str, str] | None = None,
        wait_seconds: float = _TIMEOUT_SECONDS,
        *,
        stream: bool = False,
    ) -> "BaseHTTPResponse":
        """The reply to a request that succeeded. With `stream`, its body is still to be read."""
        import urllib3

        try:
            response = urllib3.request(
                method,
                self._url + path,
                body=body,
                headers={"Authorization": f"Bearer {self._key}", **(headers or {})},
                retries=False,
                timeout=urllib3.Timeout(connect=_TIMEOUT_SECONDS, read=wait_seconds),
                preload_content=not stream,
            )
            if response.status < 300:
                return response
            detail = self.decoded(response, _Problem).detail
        except urllib3.exceptions.HTTPError as error:
            cause = error.__cause__ or error
            raise InputError(
                f"cannot reach {self._url} ({cause}): start `armwise serve`, or give its --url"
            ) from None
        if response.status in (401, 403):
            detail = (
                f"{self._url} refused the key ({response.status}): check {variable(role)} or --data"
            )
        raise ServiceError(response.status, detail)

    def decoded(self, response: "BaseHTTPResponse", expected: type[T]) -> T:
        """A reply's JSON."""
        try:
            return msgspec.json.decode(response.data or b"null", type=expected)
        except msgspec.DecodeError:
            raise self.not_armwise(response) from None

    def not_armwise(self, response: "BaseHTTPResponse") -> InputError:
        """The error for a reply from something else, such as a proxy's sign-in page."""
        return InputError(
            f"{self._url} answered {response.status}, but not as this version of Armwise "
            "does: check --url"
        )

    def _call(
        self,
        method: str,
        path: str,
        expected: type[T],
        body: object = None,
        condition: dict[str, str] | None = None,
    ) -> T:
        headers = {"Content-Type": "application/json"}
        if method != "GET":
            headers |= {"From": author(), **(condition or {})}
        encoded = None if body is None else msgspec.json.encode(body)
        response = self.send(method, path, "read" if method == "GET" else "admin", encoded, headers)
        return self.decoded(response, expected)


def author() -> str:
    """The name under which this user's changes go into the history."""
    name = os.environ.get("ARMWISE_AUTHOR")
    if not name:
        try:
            name = f"{getpass.getuser()}@{socket.gethostname()}"
        except (KeyError, OSError):  # a container's user may have no name
            name = socket.gethostname()
    return quote(name.strip(), safe="@ +")[:100]


def _path(key: str, collection: str = "experiments") -> str:
    return f"/v1/{collection}/{quote(key, safe='', errors='replace')}"
