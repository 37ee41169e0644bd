import pandas as pd
import pytest

import wellpowered as wp


@pytest.fixture(scope="session")
def ring():
    return wp.cycle.simulate(cells=300, features=12, noise=0.5, size_sd=0.5, rng=1)


@pytest.fixture(scope="session")
def fitted(ring):
    return wp.cycle.fit(ring.data, starts=3)


@pytest.fixture(scope="session")
def fucci(shared):
    return pd.read_csv(shared / "data/cycle/fucci_intensities.csv", index_col=0)
