from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def from_r():
    return lambda name: pd.read_csv(FIXTURES / f"{name}.csv.gz", index_col=0)


@pytest.fixture
def counts(from_r):
    return from_r("counts")


@pytest.fixture
def logs(counts):
    return np.log2(counts.iloc[:120] + 1)


@pytest.fixture
def samples():
    return pd.read_csv(FIXTURES / "samples.csv", index_col=0)


@pytest.fixture(scope="session")
def unbalanced():
    return wp.counts.simulate(genes=1500, per_group=10, batches=2, imbalance=0.6, rng=1)
