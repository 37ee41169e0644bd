"""What a new user waits for: each command's first run, with nothing compiled."""

import subprocess
import sys
from functools import partial

from benchmarks.harness import SHARED, Job, command, first_run

COMMAND = (sys.executable, "-m", "wellpowered")
DATA = SHARED / "data"
PASILLA = (DATA / "bulk/pasilla/counts.tsv.gz", "--samples", DATA / "bulk/pasilla/samples.tsv")
PBMC, KANG = DATA / "single_cell/pbmc3k", DATA / "single_cell/kang_ifnb"
FIRST_RUNS = {
    ("migration fit", "screen.csv"): (DATA / "migration/screen.csv",),
    ("migration fit --model cellmig", "screen.csv"): (DATA / "migration/screen.csv",),
    ("de fit", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("de fit --test wald --shrink", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("de fit --test ql", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("markers rank", "pbmc3k"): (PBMC, "--labels", PBMC / "labels.tsv", "--groupby", "cell_type"),
    ("markers rank --strata sample_id", "kang_ifnb"): (
        KANG,
        "--labels",
        KANG / "labels.tsv",
        "--groupby",
        "cluster_id",
    ),
    ("cycle fit", "mixology_celseq2"): (DATA / "cycle/mixology_celseq2.h5ad",),
    ("cycle fit", "FUCCI"): (DATA / "cycle/fucci_intensities.csv", "--columns", "red,green,dapi"),
    ("counts check", "pasilla"): (*PASILLA, "--design", "~ type + condition"),
    ("batch correct", "pasilla"): (*PASILLA, "--batch", "type", "--keep", "~ condition"),
    ("batch compare --genes 300 --replicates 1", "pasilla"): (*PASILLA, "--batch", "type", "--keep", "~ condition"),
}


def first_bare(*arguments):
    return first_run(command(*arguments, "--no-report"))


def first_compile():
    return first_run(partial(subprocess.run, [*COMMAND, "compile"], capture_output=True, check=True))


def show_help():
    return partial(subprocess.run, [*COMMAND, "--help"], capture_output=True, check=True)


JOBS = [
    Job("wellpowered --help", "small", "none", show_help),
    *(
        Job(f"first run of {name} --no-report, compiling", "usual", data, work, threads=2)
        for (name, data), arguments in FIRST_RUNS.items()
        for work in [partial(first_bare, *name.split(), *arguments)]
    ),
    Job("wellpowered compile", "large", "none", first_compile, threads=2),
]
