"""Load from wrk."""

import json
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.figures import WrongResultError

CONNECTIONS = 32
# To offer a given rate, each connection rests about this long between its requests.
_REST_MS = 10
_SCRIPTS = Path(__file__).with_name("wrk_scripts")


@dataclass(frozen=True)
class Load:
    """How a run went."""

    requests: int
    per_second: float
    p99_ms: float


def serve(route, url, key, seconds, *, placements=1, rate=None):
    """Ask for new users on the placements p0, p1…: flat out, or at about a rate."""
    connections = max(round(rate * (_REST_MS + 1) / 1000), 1) if rate else CONNECTIONS
    arguments = (secrets.token_hex(4), placements, _REST_MS if rate else 0)
    return _run("serve", f"{url}/v1/{route}", key, seconds, connections, arguments)


def events(url, key, seconds, bodies, route="events"):
    """Post the bodies in turn, flat out. A rejected event counts as an error."""
    with tempfile.NamedTemporaryFile(prefix="armwise-bench-") as file:
        file.write(b"\n".join(bodies))
        file.flush()
        return _run("events", f"{url}/v1/{route}", key, seconds, CONNECTIONS, [file.name])


def _run(script, url, key, seconds, connections, arguments):
    if not shutil.which("wrk"):
        raise WrongResultError("wrk is not on PATH: `make bench` installs it")
    command = [
        *("wrk", "--threads=1", f"--connections={connections}", f"--duration={seconds}s"),
        *("--timeout=30s", "--script", f"{script}.lua"),
        *("--header", f"Authorization: Bearer {key}", "--header", "Content-Type: application/json"),
        *(url, "--", *map(str, arguments)),
    ]
    output = subprocess.run(command, cwd=_SCRIPTS, stdout=subprocess.PIPE, check=True).stdout
    requests, microseconds, p99, errors = json.loads(output.splitlines()[-1])
    if errors or not requests:
        raise WrongResultError(f"wrk had {errors} errors in {requests} requests")
    return Load(requests, requests / microseconds * 1e6, p99 / 1000)
