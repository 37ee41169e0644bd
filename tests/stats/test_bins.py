import numpy as np
import pandas as pd
from hypothesis import given, strategies as st

from wellpowered.stats.bins import FEWEST_IN_BIN, Bins


@given(st.integers(1, 3000), st.integers(0, 3), st.integers(0, 100))
def test_bins_hold_runs_of_abundance_and_keep_ties_together(genes, digits, seed):
    rng = np.random.default_rng(seed)
    abundance, values = rng.exponential(2, genes).round(digits), rng.normal(size=genes)
    bins = Bins(abundance)
    table = pd.DataFrame({"abundance": abundance, "value": values}).sort_values("abundance")
    table["bin"] = np.repeat(range(len(bins.sizes)), bins.sizes)
    assert table.groupby("abundance")["bin"].nunique().max() == 1
    np.testing.assert_allclose(bins.means(values), table.groupby("bin")["value"].mean())
    np.testing.assert_allclose(bins.medians(values), table.groupby("bin")["value"].median())
    np.testing.assert_allclose(bins.smooth(values), np.interp(abundance, bins.places, bins.means(values)))
    chosen = (rng.random(genes) < 0.7) | (np.arange(genes) == 0)
    np.testing.assert_allclose(
        bins.among(chosen).smooth(values)[chosen], Bins(abundance[chosen]).smooth(values[chosen])
    )


def test_a_few_strong_genes_get_a_bin_of_their_own():
    abundance = np.append(np.linspace(0, 1, 740), np.linspace(6, 7, 2 * FEWEST_IN_BIN))
    assert Bins(abundance).places[-1] > 6
