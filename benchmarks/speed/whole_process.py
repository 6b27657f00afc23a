"""Times a program from its start to its end, imports and all."""

import os
import resource
import subprocess
import sys
import time

from benchmarks.speed.processes import Run, measured


def run_whole(arguments, cache):
    """Its `value` is what the program printed. `cache` is a folder for compiled modules."""
    # A program's peak memory starts from its parent's, so a small process must start it.
    return measured("whole_process.run", arguments, cache).value


def run(arguments, cache):
    # Installed packages come compiled, and a checkout may not be.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    clock = time.perf_counter()
    ended = subprocess.run(arguments, stdout=subprocess.PIPE, env=env, check=True)
    seconds, used = time.perf_counter() - clock, resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mib = used.ru_maxrss / (2**10 if sys.platform == "linux" else 2**20)
    return Run(ended.stdout, seconds, used.ru_utime + used.ru_stime, peak_mib)
