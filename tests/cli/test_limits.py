"""Jobs past a documented limit are refused before their memory is taken."""

import json
import os
import subprocess
import sys

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

CAP = 3 << 30
COMMANDS = {
    "bytes in a file": "migration fit huge.csv",
    "cells in a workbook": "migration fit corner.xlsx",
    "dense cells": "counts check sparse.h5ad",
    "dense cells to correct": "batch correct sparse.h5ad --samples cells.csv --batch a",
    "dense cells to order": "cycle fit sparse.h5ad --max-features 30000",
    "links between spots": "migration speeds layout.csv",
    "design columns": "de fit counts.csv --samples samples.csv --design ~a*b*c*d",
    "design columns to keep": "batch correct counts.csv --samples samples.csv --batch a --keep ~b*c*d",
    "simulated speeds": "migration simulate --plates 100 --cells 1000000 --effects 0.1",
    "simulated counts": "counts simulate --genes 1000000 --per-group 5000",
    "simulated cells": "markers simulate --cells 50000000 --genes 30000",
    "simulated cycling cells": "cycle simulate --cells 2000000000",
    "draws": "migration fit speeds.csv --control a --draws 1000000000",
    "replicates": "power migration --effects 0.1 --replicates 1000000000",
    "cells in a power study": "power migration --effects 0.1 --cells 1000000000 --replicates 2",
    "samples in a power study": "power de --per-group 100000000 --replicates 2",
    "marker cells in a power study": "power markers --cells 2000000000 --replicates 2",
    "cycling cells in a power study": "power cycle --cells 2000000000 --replicates 2",
}
CAPPED = f"""
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
from wellpowered.cli import main
outcomes = {{}}
for name, command in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.redirect_stdout(io.StringIO()):
        status = main([*command.split(), "--threads", "1", "--out", "out"])
    outcomes[name] = status, errors.getvalue(), int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("caps memory as Linux does")
    folder, rng = tmp_path_factory.mktemp("limits"), np.random.default_rng(1)
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(5_000_000_000)  # A hole, which takes no space.
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "v"
    book.save(folder / "corner.xlsx")
    cells = pd.DataFrame({"a": ["x", "y"] * 50_000}).rename(index="c{}".format)
    cells.to_csv(folder / "cells.csv")
    matrix = sparse.csr_matrix((np.ones(100_000), np.arange(100_000) % 30_000, np.arange(100_001)))
    with h5py.File(folder / "sparse.h5ad", "w") as file:
        anndata.io.write_elem(file, "/", anndata.AnnData(matrix, cells))
    names = [f"s{each}" for each in range(400)]
    pd.DataFrame({name: rng.choice(names[:100], 400) for name in "abcd"}, names).to_csv(folder / "samples.csv")
    pd.DataFrame(rng.poisson(20, (9, 400)), list("ABCDEFGHI"), names).to_csv(folder / "counts.csv")
    speeds = pd.DataFrame({"plate": "P", "well": list("ab") * 9, "compound": list("ab") * 9, "v": rng.random(18)})
    speeds.to_csv(folder / "speeds.csv", index=False)
    spots = pd.DataFrame({"track": 1, "t": [0, 1] * 30_000, "x": rng.random(60_000), "y": 0})
    spots.to_csv(folder / "spots.csv", index=False)
    (folder / "layout.csv").write_text("file,plate,well,compound\nspots.csv,P,A1,a\n")
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps(COMMANDS)],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", COMMANDS)
def test_refused_under_a_memory_cap(name, outcomes):
    status, message, peak_kb = outcomes[name]
    assert status == 2
    assert "past the limit of" in message
    assert peak_kb < 700_000
