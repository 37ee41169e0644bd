"""What a job is, and how one contender is measured."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE / "results"
SHARED = Path(os.environ.get("WELLPOWERED_SHARED", HERE.parent.parent / "shared"))
SIZES = ("small", "usual", "large")
REPEAT_FOR = 1.0  # seconds


class Seconds(float):
    """What work returns when it has timed itself, as a script in R must to leave out its start-up."""


#: Makes its input, untimed, and returns the work to time.
Contender = Callable[[], Callable[[], object]]


@dataclass(frozen=True)
class Job:
    name: str
    size: str  # one of SIZES
    input: str
    ours: Contender
    peers: dict[str, Contender] = field(default_factory=dict)
    threads: int = 1


def scratch():
    """A folder that is removed when the contender has been measured."""
    return Path(tempfile.mkdtemp())


def rscript(*arguments):
    """Run Rscript, and take the last thing it prints as the seconds that its work took."""
    done = subprocess.run(["Rscript", *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True)
    return Seconds(done.stdout.split()[-1])


def command(*arguments):
    """The work of running one of our commands in a process of its own."""
    words = [sys.executable, "-m", "wellpowered", *map(str, arguments), "--out", str(scratch())]
    return lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True)


def first_run(work):
    """A command's work, timed once, with no machine code and no list of fonts kept from an earlier run."""
    os.environ.update(NUMBA_CACHE_DIR=str(scratch()), MPLCONFIGDIR=str(scratch()))

    @cache
    def once():
        start = time.perf_counter()
        work()
        return Seconds(time.perf_counter() - start)

    return once


def measure(contender, *, warm_up):
    """The median seconds of up to 7 runs, after a first that may compile, and the peak memory in MB."""
    work = contender()

    def once():
        start = time.perf_counter()
        outcome = work()
        return outcome if isinstance(outcome, Seconds) else time.perf_counter() - start

    start = time.perf_counter()
    times = [once()]
    # A slow peer is timed once. So is one that timed itself in a process of its own, which no repeat would warm.
    if warm_up or time.perf_counter() - start < (3 if isinstance(times[0], Seconds) else 40):
        times, start = [], time.perf_counter()
        while not times or (len(times) < 7 and time.perf_counter() - start < REPEAT_FOR):
            times.append(once())
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sorted(times)[(len(times) - 1) // 2], peak / 1024


def on_two_threads(name, size, description, work):
    """A job whose peer is itself on one thread. `work` takes the number of threads."""
    return Job(f"{name}, two threads", size, description, partial(work, 2), {"one thread": partial(work, 1)}, 2)
