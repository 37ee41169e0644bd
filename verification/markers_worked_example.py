"""Markers in the top 10, as a mean of 100 runs, with 1,000 cells, 100 genes, a cluster of 100 cells and 10 markers."""

import numpy as np

import wellpowered as wp
from verification import Mark
from wellpowered.core.random import spawn

#: The background's and the markers' (z, p, n), their means, their variances, and what Wilcoxon and the t-test find.
SETTINGS = [
    ((0.15, 0.25, 2), (0.9, 0.5, 1), (0.9, 0.9), (8.19, 1.89), (10.0, 1.3)),
    ((0.15, 0.5, 6), (0.9, 0.5, 1), (0.9, 0.9), (6.39, 1.89), (10.0, 1.3)),
    ((0.15, 0.5, 6), (0.9, 0.55, 2), (0.9, 1.47), (6.39, 2.92), (10.0, 8.8)),
]


def markers_found(background, marker, runs=100):
    """(run, method)."""

    def once(rng):
        simulation = wp.markers.simulate(background=background, marker=marker, rng=rng, threads=1)
        options = {"scale": "linear", "groups": ["cluster1"], "top": 10, "threads": 1}
        tables = (wp.markers.rank(simulation.data, "group", method=each, **options) for each in ("wilcoxon", "t-test"))
        return [table["gene"].isin(simulation.truth["gene"]).sum() for table in tables]

    return np.array([once(rng) for rng in spawn(1, runs)])


def run():
    for background, marker, _, _, expected in SETTINGS:
        found = markers_found(background, marker)
        for method, counts, target in zip(("Wilcoxon", "t-test"), found.T, expected, strict=True):
            error = counts.std() / np.sqrt(counts.size)
            yield Mark(
                f"background {background}, markers {marker}: {method}",
                f"{counts.mean():.2f} (se {error:.2f})",
                f"{target}, within 3 se of the difference",
                abs(counts.mean() - target) <= 0.05 + 3 * np.sqrt(2) * error,
            )
