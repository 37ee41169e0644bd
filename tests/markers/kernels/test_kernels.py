import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from wellpowered.markers.kernels.laws import normal_test, student_test
from wellpowered.markers.kernels.sorting import sort_segments

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(1, 5, n).astype(float),
    "near ties": lambda rng, n: rng.integers(1, 4, n) + rng.integers(0, 40, n) * 2.0**-50,
    "many magnitudes": lambda rng, n: rng.choice([-1, 1], n) * 10.0 ** rng.uniform(-320, 308, n),
    "infinite": lambda rng, n: np.where(rng.random(n) < 0.1, np.inf, rng.exponential(size=n).round(2)),
    "one outlier": lambda rng, n: np.append(rng.normal(size=n), -1e90)[::-1][:n],
    "falling": lambda rng, n: -np.arange(n) / 7,
}


@pytest.mark.parametrize("shape", SHAPES)
@given(length=st.integers(0, 70) | st.integers(0, 20_000), seed=st.integers(0, 2**32))
def test_sort_is_numpys_stable_sort(shape, length, seed):
    values = SHAPES[shape](np.random.default_rng(seed), length)
    bounds = np.array([0, length // 5, length // 5, length], np.uint64)
    ordered, order = sort_segments(bounds, values)
    np.testing.assert_array_equal(order, np.lexsort((values, np.arange(length) >= length // 5)))
    np.testing.assert_array_equal(ordered, values[order])


def test_normal_tails():
    z = np.append(np.linspace(-37.4, 37.4, 20_001), [0, 1e-12, 39, 1e4])
    stat, pvalue = np.empty_like(z), np.empty_like(z)
    normal_test(z, np.ones_like(z), stat, pvalue)
    np.testing.assert_allclose(pvalue, 2 * stats.norm.sf(np.abs(z)), rtol=1e-12)


@pytest.mark.parametrize("df", [1, 1.3, 2, 4.7, 11, 30, 257.2, 1e4, 1e7])
def test_student_tails(df):
    t = np.append(np.geomspace(1e-4, 1e12, 4000), [0, -3, np.inf, -np.inf])
    pvalue = np.full(t.size, float(df))
    student_test(t, pvalue)
    np.testing.assert_allclose(pvalue, 2 * stats.t.sf(np.abs(t), df), rtol=1e-11, atol=1e-300)
