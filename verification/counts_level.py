"""How often the tests of `overdispersion` reject a law that is true, in two groups of unequal depths."""

import numpy as np

import wellpowered as wp
from verification import Mark


def check(seed, replicates, genes, **law):
    sim = wp.counts.simulate(genes=genes, per_group=replicates, rng=seed, **law)
    return wp.counts.overdispersion(sim.data, sim.samples, "~ group", rng=seed)


def run():
    for replicates in (3, 24):
        rates = [
            (check(1, replicates, 10_000, mean=mean, dispersion=0).genes["pvalue"] < 0.05).mean()
            for mean in (2, 10, 1000)
        ]
        what = f"Poisson genes of mean 2, 10 and 1,000 at p < 0.05, {replicates} replicates"
        yield Mark(
            what, ", ".join(f"{rate:.1%}" for rate in rates), "3.5% to 6%", min(rates) >= 0.035 and max(rates) <= 0.06
        )
        rates = [
            (check(2, replicates, 3000, mean=mean, dispersion=dispersion).genes["zeros_pvalue"] < 0.05).mean()
            for mean in (2, 30, 3000)
            for dispersion in (0.3, 2, 8)
        ]
        what = f"NB genes with excess zeros at p < 0.05, {replicates} replicates: the worst of 9 means and dispersions"
        yield Mark(what, f"{max(rates):.1%}", "at most 6.5%", max(rates) <= 0.065)
    for test, options in (("poisson", {"dispersion": 0}), ("zeros", {}), ("zeros", {"dispersion": 1})):
        pvalues = np.array([check(seed, 3, 1000, **options).overall.at[test, "pvalue"] for seed in range(200)])
        rate = np.mean(pvalues < 0.05)
        what = (
            f"overall test of {test} at p < 0.05, 200 tables with dispersion"
            f" {options.get('dispersion', 'as in a cell line')}"
        )
        yield Mark(what, f"{rate:.1%}", "at most 5% + 2 se", rate <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 200))
