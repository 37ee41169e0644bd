"""The real count tables that the checks of counts and batches learn from."""

import wellpowered as wp
from benchmarks.harness import SHARED

DESIGNS = {"zebrafish": "~ condition", "pasilla": "~ type + condition"}


def read(name):
    """The genes with more than 5 counts in at least two samples, the sheet and the design."""
    samples = wp.io.read_samples(SHARED / "data/bulk" / name / "samples.tsv")
    counts = wp.io.read_counts(SHARED / "data/bulk" / name / "counts.tsv.gz", samples).counts
    return counts[(counts > 5).sum(axis=1) >= 2], samples, DESIGNS[name]
