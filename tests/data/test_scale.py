import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from wellpowered.data.matrix.scale import extent_of, judge


def per_total(counts):
    return counts / counts.sum(axis=1, keepdims=True) * 1e4


def with_some_shared(counts, rng):
    return counts + (counts > 0) * (rng.random(counts.shape) < 0.1) * rng.random(counts.shape)


@pytest.mark.parametrize(
    ("transform", "name", "base"),
    [
        (lambda counts, rng: counts, "counts", 1),
        (with_some_shared, "counts", 1),
        (lambda counts, rng: np.log1p(counts), "log1p", math.e),
        (lambda counts, rng: np.log2(counts + 1), "log1p", 2),
        (lambda counts, rng: np.log1p(per_total(counts)), "log1p", math.e),
        (lambda counts, rng: np.log10(per_total(counts) + 1), "log1p", 10),
        (lambda counts, rng: per_total(counts), "linear", 1),
        (lambda counts, rng: (counts / rng.uniform(0.5, 2, (len(counts), 1))).round(2), "linear", 1),
        (lambda counts, rng: counts - counts.mean(axis=0), "scaled", 1),
        (lambda counts, rng: np.sqrt(counts).astype(np.float32), "scaled", 1),
        (lambda counts, rng: rng.normal(1000, 100, (50, 5)), "unknown", 1),
    ],
)
@given(seed=st.integers(0, 2**32), depth=st.sampled_from([0.3, 3, 20]))
def test_a_known_scale_is_recognised(transform, name, base, seed, depth):
    rng = np.random.default_rng(seed)
    values = transform(rng.poisson(depth * rng.lognormal(0, 1.5, 800), (8, 800)).astype(float), rng)
    found = judge(extent_of(values), values)
    assert (found.name, math.exp(found.log_base)) == (name, pytest.approx(base))
    assert (found.not_counts is None) == (name in ("counts", "unknown"))
