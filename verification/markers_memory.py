"""Memory. In memory: the peak that a call allocates beyond its result, as a share of the matrix. On disk: the peak
resident memory of `wellpowered markers rank`, with its report, on an h5ad file that is twice the limit."""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata.io import sparse_dataset, write_elem

import wellpowered as wp
from benchmarks.jobs.markers import LAYOUTS, cells, describe
from verification import Mark

CELLS, GENES, BLOCK = 1_000_000, 20_000, 4_000
MEASURE = """import re, sys, wellpowered.cli
status = wellpowered.cli.main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)"""


def extra_share(data, method):
    matrix = data.X.nbytes if isinstance(data.X, np.ndarray) else data.X.data.nbytes + data.X.indices.nbytes
    wp.markers.rank(data[:, :50].copy(), "group", method=method)  # Compiling takes memory too.
    tracemalloc.start()
    table = wp.markers.rank(data, "group", method=method, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - table.memory_usage().sum()) / matrix


def write_million(path):
    """The same 4,000 cells over and over, in 20 groups. Returns the entries that are not zero."""
    options = {"clusters": 20, "cluster_cells": BLOCK // 20, "background": (0.054, 0.25, 2)}
    block = wp.markers.simulate(cells=BLOCK, genes=GENES, **options, rng=1).data
    with h5py.File(path, "w") as file:
        write_elem(file, "X", block.X, dataset_kwargs={"indptr_dtype": np.int64})
        stored = sparse_dataset(file["X"])
        for _ in range(CELLS // BLOCK - 1):
            stored.append(block.X)
        groups = block.obs["group"].array.take(np.arange(CELLS) % BLOCK)
        write_elem(file, "obs", pd.DataFrame({"group": groups}, np.arange(CELLS).astype(str)))
        write_elem(file, "var", block.var)
    return block.X.nnz * (CELLS // BLOCK)


def run():
    for size, groups in (("small", 10), ("usual", 10), ("usual", 2000)):
        for layout in LAYOUTS:
            data = cells(size, groups, layout)
            shares = [extra_share(data, method) for method in ("wilcoxon", "t-test")]
            measured = "Wilcoxon {:.0%}, t-test {:.0%}".format(*shares)
            yield Mark(describe(size, groups, layout), measured, "at most 50%", max(shares) <= 0.5)
    del data
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5ad")
        entries = write_million(path)
        words = ["markers", "rank", path, "--groupby", "group", "--out", Path(folder, "out")]
        done = subprocess.run([sys.executable, "-c", MEASURE, *words], stdout=subprocess.PIPE, text=True, check=True)
    peak = int(done.stdout.split()[-1]) * 1024 / 1e9
    what = f"{CELLS:,} cells, {GENES:,} genes and {entries / 1e9:.1f} billion counts on disk, as CSR"
    yield Mark(what, f"{peak:.2f} GB", "under 4 GB", peak < 4)
