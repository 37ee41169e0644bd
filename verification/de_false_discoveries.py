"""False discovery proportion and power at padj < 0.05, on real counts with known effects.

Each of 12 studies draws wild-type yeast samples from yeast_48x2, without the authors' bad replicates, splits them at
random, and gives a tenth of the genes a log2 fold change of 0.5 to 2 by binomial thinning. Figures are means, with
their standard errors. A pass is a figure within 0.02 of the peer's."""

import numpy as np

import wellpowered as wp
from benchmarks import deseq2
from benchmarks.harness import SHARED
from verification import Mark
from wellpowered.core.random import spawn

STUDIES = 12
CONTRAST = ("group", "treated", "control")


def score(tables, truths):
    """(study, [false discovery proportion, power])."""
    rows = []
    for table, differs in zip(tables, truths, strict=True):
        called = table["padj"].reindex(differs.index) < 0.05
        rows.append([(called & ~differs).sum() / max(called.sum(), 1), called[differs].mean()])
    return np.array(rows)


def show(scores):
    (false, power), (false_error, power_error) = scores.mean(axis=0), scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    return f"false {false:.3f} ({false_error:.3f}), power {power:.3f} ({power_error:.3f})"


def run():
    counts, samples = deseq2.read_bulk(SHARED, "yeast_48x2")
    pool = samples.index[(samples["condition"] == "WT") & (samples["bad_replicate"] == "False")]
    for size in (3, 6):
        thinned = [
            wp.counts.thin(counts[rng.choice(pool, 2 * size, replace=False)], group_only=0.1, rng=rng)
            for rng in spawn(size, STUDIES)
        ]
        studies = [(each.data, each.samples[["group"]]) for each in thinned]
        truths = [each.truth["effect"] != "neither" for each in thinned]
        fits = [wp.de.fit(*study, "~ group") for study in studies]
        for test, name, task, peer in (
            ("wald", "Wald", "wald", "DESeq2"),
            ("ql", "quasi-likelihood", "edger", "edgeR"),
        ):
            ours = score([wp.de.test(fit, CONTRAST, test=test) for fit in fits], truths)
            theirs = score(deseq2.results(task, studies, "~ group", CONTRAST), truths)
            passed = bool((np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.02).all())
            yield Mark(f"{size} v {size}, {name}", show(ours), f"{peer}: {show(theirs)}", passed)
