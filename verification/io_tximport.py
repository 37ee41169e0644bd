"""Counts and average lengths of Salmon, kallisto and RSEM files, against tximport."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement

TOOLS = SHARED / "data/tool_outputs"
TX2GENE = TOOLS / "salmon/tx2gene.derived.csv.gz"
FILES = {"salmon": "*/quant.sf.gz", "kallisto": "*/abundance.tsv.gz", "rsem": "*.genes.results.gz"}
SCRIPT = """
given <- commandArgs(TRUE)
read <- suppressMessages(tximport::tximport(
    given[-(1:3)], given[1], txIn = given[1] != "rsem", tx2gene = read.csv(given[2]), dropInfReps = TRUE))
write.csv(cbind(read$counts, read$length), given[3])
"""


def tximport(tool):
    with tempfile.TemporaryDirectory() as folder:
        script, out = Path(folder, "read.R"), Path(folder, "out.csv")
        script.write_text(SCRIPT)
        subprocess.run(["Rscript", script, tool, TX2GENE, out, *sorted((TOOLS / tool).glob(FILES[tool]))], check=True)
        both = pd.read_csv(out, index_col=0)
    return both.iloc[:, : both.shape[1] // 2], both.iloc[:, both.shape[1] // 2 :]


def run():
    for tool in FILES:
        counts, lengths = tximport(tool)
        ours = wp.io.read_counts(TOOLS / tool, tx2gene=None if tool == "rsem" else TX2GENE)
        error = max(
            np.abs((mine.reindex(theirs.index).to_numpy() - theirs) / np.maximum(theirs, 1)).to_numpy().max()
            for mine, theirs in ((ours.counts, counts), (ours.lengths, lengths.replace(0, 1)))
        )
        what = f"{tool}: largest relative error in the counts and lengths of {len(counts):,} genes"
        yield Agreement(what, f"{error:.0e}", "under 1e-12", error < 1e-12 and len(counts) == len(ours.counts))
