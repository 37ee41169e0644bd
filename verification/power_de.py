"""Does a small pilot predict what real samples give? Six wild-type samples of yeast_48x2 (Gierlinski et al.
2015), with changes added by thinning, are a 3 v 3 pilot. The power that the count model predicts from it is
compared with that of the other wild-type samples, thinned likewise. A tenth of the genes change by a log2 fold
change of 0.3 to 1.5; the false discovery rate is 0.05. The pilots share no sample, and the replicates that the
authors exclude are left out."""

import numpy as np

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark

SIZES = (0.3, 1.5)
PER_GROUP = [6, 12]


def power(pilot, source, seed):
    experiment = wp.de.Experiment(log2_fold_change=SIZES, pilot=pilot, source=source)
    summary = wp.power.run(experiment, {"per_group": PER_GROUP}, 12, rng=seed, executor="threads").summary
    return summary.query("expression == 'all'")["power"].to_numpy()


def run():
    folder = SHARED / "data/bulk/yeast_48x2"
    sheet = wp.io.read_samples(folder / "samples.tsv")
    names = sheet.index[(sheet["condition"] == "WT") & (sheet["bad_replicate"] == "False")]
    counts = wp.io.read_counts(folder / "counts.tsv.gz").counts[np.random.default_rng(0).permutation(names)]
    predicted, observed = [], []
    for first in range(0, len(names) - 5, 6):
        own = counts.columns[first : first + 6]
        pilot = wp.counts.thin(counts[own], group_only=0.1, log2_fold_change=SIZES, rng=first)
        predicted.append(power(wp.de.fit(pilot.data, pilot.samples, "~ group"), "model", first))
        observed.append(power(counts.drop(columns=own), "thinning", first))
    for size, ours, real in zip(PER_GROUP, np.transpose(predicted), np.transpose(observed), strict=True):
        gap = np.abs(ours - real).max()
        measured = f"predicted {ours.min():.2f} to {ours.max():.2f}, real {real.mean():.2f}; largest gap {gap:.3f}"
        yield Mark(f"power at {size} a group, from each of {len(ours)} pilots", measured, "within 0.1", gap <= 0.1)
