"""Breakdowns and users' rows, made by a child process so that no assignment waits for them."""

from collections.abc import Generator
from pathlib import Path

from armwise.reporting.question import Asked
from armwise_service.settings import Settings
from armwise_service.web.child_commands import ChildCommands

_WAIT_SECONDS = 60


class Questions:
    """One is answered at a time, and the others wait their turn."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._commands = ChildCommands(
            settings, folder, "another breakdown is being made", _WAIT_SECONDS
        )

    def report(self, key: str, asked: Asked) -> bytes:
        """The JSON of a report that is made now."""
        return self._commands.run(["report", key, "--json", *_options(asked)])

    def users(self, key: str, asked: Asked, format: str) -> Generator[bytes]:
        """One row for each user, piece by piece."""
        return self._commands.stream(
            ["export", f"--users={key}", f"--format={format}", *_options(asked)]
        )


def _options(asked: Asked) -> list[str]:
    return [*(f"--by={by}" for by in asked.by), *(f"--metric={name}" for name in asked.metrics)]
