import pytest

import wellpowered as wp


@pytest.fixture(scope="session")
def simulation():
    return wp.migration.simulate(plates=4, wells=3, cells=30, effects=[-0.5, 0.0, 0.4], rng=1)


@pytest.fixture(scope="session")
def fit(simulation):
    return wp.migration.fit(simulation.data, rng=1)


@pytest.fixture
def speeds(simulation):
    return simulation.data.copy()
