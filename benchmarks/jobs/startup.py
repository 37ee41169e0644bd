"""What a new user waits for: each command's first run, with nothing compiled."""

import os
import subprocess
import sys
import time
from functools import cache, partial

from benchmarks.harness import SHARED, Job, Seconds, command, scratch

DATA = SHARED / "data"
PASILLA = (DATA / "bulk/pasilla/counts.tsv.gz", "--samples", DATA / "bulk/pasilla/samples.tsv")
PBMC = DATA / "single_cell/pbmc3k"
FIRST_RUNS = {
    ("migration fit", "screen.csv"): (DATA / "migration/screen.csv",),
    ("de fit", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("markers rank", "pbmc3k"): (PBMC, "--labels", PBMC / "labels.tsv", "--groupby", "cell_type"),
    ("cycle fit", "FUCCI"): (DATA / "cycle/fucci_intensities.csv", "--columns", "red,green,dapi"),
    ("counts check", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("batch correct", "pasilla"): (*PASILLA, "--batch", "type", "--keep", "~ condition"),
}


def first_run(*arguments):
    os.environ["NUMBA_CACHE_DIR"] = str(scratch())
    work = command(*arguments, "--no-report")

    @cache
    def once():
        start = time.perf_counter()
        work()
        return Seconds(time.perf_counter() - start)

    return once


def show_help():
    return partial(subprocess.run, [sys.executable, "-m", "wellpowered", "--help"], capture_output=True, check=True)


JOBS = [
    Job("wellpowered --help", "small", "none", show_help),
    *(
        Job(f"first run of {name} --no-report, compiling", "usual", data, partial(first_run, *name.split(), *arguments))
        for (name, data), arguments in FIRST_RUNS.items()
    ),
]
