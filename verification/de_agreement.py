"""Agreement with DESeq2 on real data: the six stored references, and other designs that R is run on.

Each figure is the share of genes with a mean of at least 5 whose statistic is within 0.005 of DESeq2's (relative
above 1), the genes with a p-value in only one of the two, and the Jaccard overlap of the calls at padj < 0.1."""

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks import deseq2
from benchmarks.harness import SHARED
from verification import Agreement

CASES = {
    "pasilla": ("~ type + condition", {"contrast": ("condition", "treated", "untreated")}),
    "airway": ("~ cell + dex", {"contrast": ("dex", "trt", "untrt")}),
    "zebrafish": ("~ condition", {"contrast": ("condition", "Trt", "Ctl")}),
    "yeast_dnmt3b": ("~ condition", {"contrast": ("condition", "DNMT3B", "EV")}),
    "yeast_48x2": ("~ condition", {"contrast": ("condition", "Snf2", "WT")}),
    "fission_lrt": ("~ strain + minute + strain:minute", {"reduced": "~ strain + minute"}),
}
TASKS = {"wald": {}, "local": {"trend": "local"}, "poscounts": {"size_factors": "poscounts"}}


def analyse(shared, name):
    design, question = CASES[name]
    return wp.de.test(
        wp.de.fit(*deseq2.read_bulk(shared, name.removesuffix("_lrt")), design),
        test="lrt" if "reduced" in question else "wald",
        **question,
    )


def agreement(ours, theirs, alpha=0.1):
    """The share of statistics that agree, the mismatched missing p-values, and the overlap of the calls."""
    stat, wanted = ours["stat"].to_numpy(), theirs["stat"].to_numpy()
    close = (np.abs(stat - wanted) <= 5e-3 * np.maximum(np.abs(wanted), 1))[theirs["baseMean"].to_numpy() >= 5]
    missing = (ours["pvalue"].isna().to_numpy() != theirs["pvalue"].isna().to_numpy()).sum()
    called, expected = ours["padj"].to_numpy() < alpha, theirs["padj"].to_numpy() < alpha
    either = (called | expected).sum()
    return close.mean(), int(missing), (called & expected).sum() / either if either else 1.0


def mark(what, ours, theirs):
    close, missing, overlap = agreement(ours, theirs)
    passed = close >= 0.99 and missing == 0 and overlap >= 0.99
    return Agreement(
        what,
        f"{close:.2%}; {missing}; {overlap:.4f}",
        "DESeq2's statistics, missing values and calls: 99%; 0; 0.99",
        passed,
    )


def other_studies():
    counts, samples = deseq2.read_bulk(SHARED, "fission")
    yield "fission, 180 v 0 minutes", "wald", counts, samples, "~ strain + minute", ("minute", "180", "0")
    late = samples[samples["minute"] == "120"]
    yield "fission at 120 minutes, paired", "wald", counts, late, "~ replicate + strain", ("strain", "mut", "wt")
    counts, samples = deseq2.read_bulk(SHARED, "yeast_48x2")
    first = samples.groupby("condition")
    for size in (2, 8):
        yield f"yeast, {size} v {size}", "wald", counts, first.head(size), "~ condition", ("condition", "Snf2", "WT")
    counts, samples = deseq2.read_bulk(SHARED, "pasilla")
    yield "pasilla, local trend", "local", counts, samples, "~ condition", ("condition", "treated", "untreated")
    folder = SHARED / "data/single_cell/kang_ifnb"
    bulk = wp.de.pseudobulk(wp.io.read_cells(folder, labels=folder / "labels.tsv"), "sample_id", "cluster_id")
    for group, task in (("B cells", "wald"), ("CD14+ Monocytes", "poscounts")):
        counts = bulk.counts[group]
        samples = bulk.samples.loc[counts.columns, ["group_id"]]
        yield f"Kang pseudobulk, {group}", task, counts, samples, "~ group_id", ("group_id", "stim", "ctrl")


def run():
    for name in CASES:
        yield mark(name, analyse(SHARED, name), pd.read_csv(SHARED / f"reference/deseq2/{name}.tsv.gz", sep="\t"))
    for what, task, counts, samples, design, contrast in other_studies():
        [theirs] = deseq2.results(task, [(counts, samples)], design, contrast)
        yield mark(what, wp.de.test(wp.de.fit(counts, samples, design, **TASKS[task]), contrast, test="wald"), theirs)
