"""Runs a function in a new process, so that its time and its peak memory are its own."""

import importlib
import os
import pickle
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.figures import WrongResultError

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Run:
    """The call alone is timed, without the imports. The memory is the whole process's."""

    value: object
    seconds: float
    cpu_seconds: float
    peak_mib: float


def command(module, *arguments):
    """The command line of one of this package's modules. Run it in ROOT."""
    return [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]


def measured(function, *arguments, warm_up=None, source=None):
    """Call "module.name" of this package: first, untimed, with `warm_up` as its arguments.

    `source` is another checkout of Armwise to import.
    """
    paths = [str(source / part) for part in ("analysis", "service")] if source else []
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} if source else None
    call = pickle.dumps((function, arguments, warm_up))
    ended = subprocess.run(
        command("processes"), input=call, stdout=subprocess.PIPE, cwd=ROOT, env=env
    )
    if ended.returncode:
        raise WrongResultError(f"{function} ended with {ended.returncode}")
    return Run(*pickle.loads(ended.stdout))


def _peak_mib():
    # On Linux, `getrusage` starts from the peak of the parent process.
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _answer():
    name, arguments, warm_up = pickle.load(sys.stdin.buffer)
    module, _, name = name.rpartition(".")
    function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    if warm_up:
        function(*warm_up)
    clock, processor = time.perf_counter(), time.process_time()
    value = function(*arguments)
    cost = (time.perf_counter() - clock, time.process_time() - processor, _peak_mib())
    pickle.dump((value, *cost), sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
