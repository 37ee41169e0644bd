import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import wellpowered as wp
from wellpowered.counts.laws.unbiased import Signed, unbiased_dispersions


@pytest.mark.parametrize("mean", [8, 300])
@pytest.mark.parametrize(
    ("design", "layout"),
    [
        ("~ 1", {"groups": 1, "per_group": 3}),
        ("~ group", {"per_group": 2}),
        ("~ group", {"per_group": 10}),
        ("~ batch + group", {"per_group": 4, "batches": 2, "batch_dispersion": 0}),
    ],
)
def test_the_mean_over_genes_is_the_truth(design, layout, mean):
    sim = wp.counts.simulate(genes=4000, mean=mean, dispersion=0.1, rng=1, **layout)
    dispersions = wp.counts.fit(sim.data, sim.samples, design).genes["dispersion"]
    assert dispersions.min() >= 0
    assert dispersions.mean() == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(
    ("design", "layout", "mean"),
    [("~ 1", {"groups": 1, "per_group": 2}, 1000), ("~ pair + group", {"per_group": 3, "paired": True}, 4)],
)
def test_large_dispersions_are_right_with_few_degrees_of_freedom(design, layout, mean):
    sim = wp.counts.simulate(genes=8000, mean=mean, dispersion=0.5, rng=2, **layout)
    assert wp.counts.fit(sim.data, sim.samples, design).genes["dispersion"].mean() == pytest.approx(0.5, rel=0.08)


def test_each_gene_keeps_its_own_dispersion_in_every_function():
    truth = np.resize([0.02, 0.3], 3000)
    counts = wp.counts.simulate(genes=3000, groups=1, per_group=3, mean=1000, dispersion=truth, rng=1).data
    fitted = wp.counts.fit(counts).genes
    assert_allclose(fitted.groupby(truth)["dispersion"].mean(), [0.02, 0.3], rtol=0.1)
    assert_allclose(fitted.groupby(truth)["dispersion_mle"].mean(), [0.02 * 2 / 3, 0.3 * 2 / 3], rtol=0.1)
    assert_allclose(wp.counts.overdispersion(counts).genes["dispersion"], fitted["dispersion"])
    assert_allclose(wp.counts.fit(counts, law="zinb").genes["dispersion"], fitted["dispersion"])
    assert not wp.counts.fit(counts, law="poisson").genes["dispersion"].any()


def test_genes_with_extra_zeros_are_adjusted_too():
    sim = wp.counts.simulate(genes=1500, groups=1, per_group=6, mean=300, dispersion=0.1, zero_inflation=0.2, rng=1)
    genes = wp.counts.fit(sim.data, law="zinb", size_factors=sim.samples["true_size_factor"]).genes
    assert genes["dispersion"][genes["zero_inflation"] > 0].mean() == pytest.approx(0.1, rel=0.1)


def test_few_reads_give_the_moment_estimate_and_one_read_gives_none():
    genes = wp.counts.fit(pd.DataFrame([[0, 2, 7], [3, 3, 3], [0, 1, 0]]), size_factors=1).genes
    variance, mean, total = 13, 3, 9
    assert_allclose(genes["dispersion"], [9 * (variance - mean) / (total * (total - 1)), 0, np.nan], rtol=1e-5)
    assert genes["status"].tolist() == ["ok", "ok", "too few counts for a dispersion"]


@given(st.integers(0, 1000), st.floats(-0.2, 1))
def test_raising_negative_estimates_keeps_the_mean(seed, centre):
    rng = np.random.default_rng(seed)
    reads = rng.uniform(1, 40, 300)
    signed = Signed(centre + rng.normal(size=300) * 5 / reads, reads, np.zeros(300))
    result = unbiased_dispersions(signed)
    assert (result >= 0).all() and (result <= np.maximum(signed.dispersion, 0)).all()
    assert result.mean() == pytest.approx(max(signed.dispersion.mean(), 0), abs=1e-12)


def test_many_genes_with_the_same_few_reads_are_right_in_any_order():
    counts = wp.counts.simulate(genes=20_000, groups=1, per_group=2, mean=5, dispersion=0.1, rng=2).data
    forwards, backwards = (wp.counts.fit(table).genes["dispersion"] for table in (counts, counts[::-1]))
    assert forwards.mean() == pytest.approx(0.1, rel=0.1)
    assert_allclose(forwards, backwards[::-1], atol=1e-6)
