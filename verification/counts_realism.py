"""Counts simulated from a real table against that table, by the Kolmogorov-Smirnov distance over genes.

Means and dispersions are maximum-likelihood estimates under the table's own design, in both."""

from scipy import stats

import wellpowered as wp
from verification import Mark, _bulk

COLUMNS = ("mean", "dispersion", "zero_share")


def run():
    for name in _bulk.DESIGNS:
        counts, samples, design = _bulk.read(name)
        real = wp.counts.overdispersion(counts, samples, design).genes
        for law in ("nb", "zinb"):
            simulated = wp.counts.simulate(wp.counts.learn(counts, samples, design, law=law), samples=samples, rng=1)
            ours = wp.counts.overdispersion(simulated.data, samples, design).genes
            distances = [stats.ks_2samp(real[each], ours[each].dropna(), method="asymp").statistic for each in COLUMNS]
            measured = ", ".join(f"{distance:.3f}" for distance in distances)
            what = f"{name}, {law}: distance in mean, dispersion and zero share"
            yield Mark(what, measured, "each under 0.05", max(distances) < 0.05)
