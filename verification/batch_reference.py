"""Against R's sva and limma, on pasilla and on example B simulated from zebrafish. It needs Rscript."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles

import wellpowered as wp
from verification import Agreement, _bulk

SCRIPT = """
setwd(commandArgs(TRUE)); set.seed(1)
counts <- as.matrix(read.csv("counts.csv", row.names = 1)); samples <- read.csv("samples.csv", row.names = 1)
model <- model.matrix(~group, samples); logs <- log2(counts + 1)
write.csv(sva::ComBat(logs, samples$batch, model), "combat.csv")
write.csv(limma::removeBatchEffect(logs, samples$batch, design = model), "linear.csv")
write.csv(sva::ComBat_seq(counts, samples$batch, samples$group), "combat-seq.csv")
write.csv(sva::svaseq(counts, model, model[, 1, drop = FALSE])$sv, "svaseq.csv")
"""


def tables():
    counts, samples, _ = _bulk.read("pasilla")
    yield "pasilla", counts, samples.rename(columns={"type": "batch", "condition": "group"}).loc[counts.columns]
    sim = wp.counts.simulate(
        wp.counts.learn(*_bulk.read("zebrafish")),
        genes=10_000,
        per_group=10,
        batches=2,
        imbalance=0.6,
        group_only=0.1,
        both=0.2,
        batch_only=0.3,
        rng=1,
    )
    yield "example B", sim.data[sim.data.any(axis=1)], sim.samples


def run():
    for name, counts, samples in tables():
        with TemporaryDirectory() as folder:
            counts.to_csv(Path(folder, "counts.csv"))
            samples.to_csv(Path(folder, "samples.csv"))
            subprocess.run(["Rscript", "-e", SCRIPT, folder], check=True, capture_output=True)
            theirs = {path.stem: pd.read_csv(path, index_col=0).to_numpy() for path in Path(folder).iterdir()}
        for method in ("combat", "linear"):
            ours = wp.batch.correct(np.log2(counts + 1), samples, "batch", "group", method=method).corrected
            gap = abs(ours.to_numpy() - theirs[method]).max()
            yield Agreement(f"{name}: {method}, largest difference", f"{gap:.0e}", "under 1e-6", gap < 1e-6)
        gaps = abs(wp.batch.correct(counts, samples, "batch", "group").corrected.to_numpy() - theirs["combat-seq"])
        near = np.mean(gaps <= np.maximum(1, 0.01 * theirs["combat-seq"]))
        yield Agreement(f"{name}: ComBat-seq counts within 1 or 1%", f"{near:.2%}", "at least 99%", near >= 0.99)
        factors = wp.batch.svaseq(counts, samples, "group", normalise=False).factors.to_numpy()
        lowest = np.cos(subspace_angles(factors, theirs["svaseq"])).min()
        measured = f"{lowest:.6f} ({factors.shape[1]} factors; R {theirs['svaseq'].shape[1]})"
        passed = lowest > 0.99 and factors.shape == theirs["svaseq"].shape
        yield Agreement(f"{name}: svaseq, lowest canonical correlation", measured, "over 0.99", passed)
