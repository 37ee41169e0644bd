from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import wellpowered as wp

FOUR = [0, 1, 2, 3, 8, 9, 10, 11]


@pytest.fixture(scope="session")
def fixture():
    """A table that fixtures/make.R wrote."""
    read = cache(lambda name: pd.read_csv(Path(__file__).parent / "fixtures" / f"{name}.csv.gz", index_col=0))
    return lambda name: read(name).copy()


@pytest.fixture
def counts(fixture):
    return fixture("counts")


@pytest.fixture
def samples(fixture):
    return fixture("samples")


@pytest.fixture
def four(samples):
    """Four controls and four treated samples."""
    return samples.iloc[FOUR]


@pytest.fixture(scope="session")
def plain(fixture):
    return wp.de.fit(fixture("counts"), fixture("samples").iloc[FOUR], "~ condition")


@pytest.fixture(scope="session")
def crossed(fixture):
    return wp.de.fit(fixture("counts"), fixture("samples"), "~ genotype * condition", reference={"genotype": "wt"})
