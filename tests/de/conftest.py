from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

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


@pytest.fixture(scope="session")
def cells():
    """Six donors and three cell types. Treatment raises the first ten genes in T cells alone."""
    rng = np.random.default_rng(1)
    donor, kind = rng.integers(6, size=900), rng.choice(["B", "T"], 900).astype(object)
    kind[np.flatnonzero(donor == 0)[:12]] = "rare"
    kind[-1] = None
    means = np.exp(rng.normal(0, 1, 200) + rng.normal(0, 0.15, (6, 200)))[donor]
    means[(kind == "T") & (donor >= 3), :10] *= 5
    columns = {"donor": [f"d{each}" for each in donor], "kind": kind, "condition": np.where(donor < 3, "ctl", "trt")}
    obs = pd.DataFrame(columns, [f"cell{each}" for each in range(900)]).astype("category")
    return AnnData(sparse.csr_matrix(rng.poisson(means).astype(np.float32)), obs=obs.assign(reads=rng.random(900)))
