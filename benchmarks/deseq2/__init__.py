"""DESeq2 and edgeR as peers, and the real data sets that they are compared on."""

import hashlib
from pathlib import Path

from benchmarks.harness import CACHE, rscript, scratch

SCRIPT = Path(__file__).with_name("run.R")


def read_bulk(shared, name):
    """Counts, and a sheet in which every column is text."""
    import pandas as pd

    folder = shared / "data/bulk" / name
    counts = pd.read_csv(folder / "counts.tsv.gz", sep="\t", index_col=0, keep_default_na=False)
    return counts, pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0, dtype=str)


def write_inputs(counts, samples, folder):
    counts[samples.index].rename_axis("gene").to_csv(folder / "counts.csv")
    samples.rename_axis("sample").to_csv(folder / "samples.csv")
    return folder


def prepare(task, counts, samples, design, contrast):
    """The work of running one task of run.R, which times itself."""
    folder = write_inputs(counts, samples, scratch())
    return lambda: rscript(SCRIPT, task, design, *contrast, folder)


def results(task, studies, design, contrast):
    """The peer's table for each (counts, samples), from one R process. Tables are kept for later runs."""
    import pandas as pd

    folders = []
    for counts, samples in studies:
        content = counts[samples.index].to_numpy().tobytes() + f"{samples.to_csv()}{design}{contrast}".encode()
        folders.append(CACHE / "deseq2" / hashlib.sha256(content + SCRIPT.read_bytes()).hexdigest()[:16])
        if not (folders[-1] / f"{task}.csv").exists():
            folders[-1].mkdir(parents=True, exist_ok=True)
            write_inputs(counts, samples, folders[-1])
    if pending := [folder for folder in folders if not (folder / f"{task}.csv").exists()]:
        rscript(SCRIPT, task, design, *contrast, *pending)
    return [pd.read_csv(folder / f"{task}.csv", index_col=0) for folder in folders]
