import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import wellpowered as wp
from wellpowered.data.matrix import pieces as matrix
from wellpowered.markers.kernels import columns, regroup, tally


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small matrix cross every kind of block boundary."""
    for module in (matrix, regroup, tally):
        monkeypatch.setattr(module, "SMALLEST_PIECE", 700)
    monkeypatch.setattr(matrix, "DISK_PIECE", 3000)
    monkeypatch.setattr(matrix, "DISK_BYTES", 50_000)
    monkeypatch.setattr(tally, "LARGEST_BATCH", 2000)
    monkeypatch.setattr(columns, "BATCH", 400)
    monkeypatch.setattr(tally, "DENSE_STRIPE", 37)


@pytest.fixture
def annotate():
    def build(values, groups, **columns):
        obs = pd.DataFrame({"group": groups, **columns}, [f"c{row}" for row in range(values.shape[0])])
        return AnnData(values, obs, pd.DataFrame(index=[f"g{column}" for column in range(values.shape[1])]))

    return build


@pytest.fixture
def cells(annotate):
    """Counts of 400 cells and 150 genes, in four groups and three samples, with some cells unlabelled."""
    rng = np.random.default_rng(1)
    codes = rng.choice(5, 400, p=[0.4, 0.3, 0.2, 0.05, 0.05])
    means = rng.gamma(0.5, 2, 150) * rng.lognormal(0, 0.6, (5, 150))
    counts = rng.poisson(means[codes] * rng.lognormal(0, 0.3, (400, 1))).astype(np.float32)
    counts[:, 7] = counts[5] = 0
    groups = np.array(["a", "b", "c", "d", None])[codes]
    return annotate(sparse.csr_matrix(counts), groups, sample=rng.choice(["s1", "s2", "s3"], 400))


@pytest.fixture(scope="session")
def real(shared):
    def read(name):
        folder = shared / "data/single_cell" / name
        return wp.io.read_cells(folder, labels=folder / "labels.tsv")

    return {"pbmc3k": (read("pbmc3k"), "cell_type"), "kang_ifnb": (read("kang_ifnb"), "cluster_id")}
