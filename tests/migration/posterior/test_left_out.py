import numpy as np
import pytest

import wellpowered as wp
from wellpowered.migration.posterior import left_out


@pytest.mark.filterwarnings("ignore::wellpowered.WellpoweredWarning")
@pytest.mark.parametrize("family", ["gamma", "normal", "beta"])
def test_a_large_screen_is_interpolated_closely_and_flags_the_same_cells(monkeypatch, family):
    rng = np.random.default_rng(1)
    cells = wp.migration.simulate(plates=3, wells=2, cells=120, effects=[0.3], family=family, rng=1).data
    well = cells.groupby(["plate", "well"]).ngroup()
    cells = cells[cells.groupby(well).cumcount() < np.array([1, 2, 5, 12, *[120] * 8])[well]].copy()
    if family != "normal":
        cells.loc[cells["v"] < cells["v"].quantile(0.05), "v"] = 0.0
    cells.loc[cells.index[-1], "v"] = {"gamma": 500.0, "normal": 30.0, "beta": 1.0}[family]
    fit = wp.migration.fit(cells.sample(frac=1, random_state=rng), family=family, rng=1)
    exact = wp.migration.loo(fit).cells
    monkeypatch.setattr(left_out, "MOST_IN_FULL", 0)
    quick = wp.migration.loo(fit, threads=2).cells
    assert (quick["pareto_k"] != exact["pareto_k"]).mean() > 0.5
    np.testing.assert_allclose(quick["elpd"], exact["elpd"], atol=0.01)
    assert (quick["pareto_k"] - exact["pareto_k"]).std() < 0.1
    assert ((quick["pareto_k"] > 0.7) == (exact["pareto_k"] > 0.7)).all()
