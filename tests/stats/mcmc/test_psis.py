import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special

from wellpowered.stats.mcmc.psis import leave_out


@pytest.mark.parametrize("spread", [0.01, 1, 12])
def test_single_precision_matches_arviz(spread):
    ratios = np.random.default_rng(1).normal(0, spread, (20, 1000))
    weights, pareto_k = array_stats.psislw(-ratios)
    elpd, found = leave_out(ratios.astype(np.float32)).T
    np.testing.assert_allclose(elpd, special.logsumexp(weights - ratios, axis=1), rtol=0.01, atol=1e-4)
    np.testing.assert_allclose(found, pareto_k, rtol=0.05, atol=0.06)


def test_one_draw_that_takes_all_the_weight_is_flagged():
    ratios = np.random.default_rng(1).normal(0, 1, (1, 1000)).astype(np.float32)
    ratios[0, 5] = 500
    np.testing.assert_allclose(leave_out(ratios)[0], [np.log(1000) - 500, np.inf])
