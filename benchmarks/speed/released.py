"""The source of release 0.1.0, which is the baseline of the refresh rows."""

import atexit
import io
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.speed.figures import WrongResultError
from benchmarks.speed.processes import ROOT

COMMIT = "baf9482"


@cache
def source_tree():
    """A folder with its `analysis` and `service`, from this repository's history."""
    taken = subprocess.run(
        ["git", "archive", COMMIT, "analysis", "service"], cwd=ROOT, capture_output=True
    )
    if taken.returncode:
        raise WrongResultError(f"this clone lacks the commit {COMMIT}: git fetch --unshallow")
    folder = tempfile.mkdtemp(prefix="armwise-released-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(taken.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return Path(folder)
