"""Studies with a known truth, dealt from pools of real replicates, and what limma and edgeR call in them."""

import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from wellpowered.core.checks import quiet

#: By name, the data set and its replicates.
POOLS = {
    "yeast": ("yeast_48x2", "condition == 'WT' and not bad_replicate"),
    "melanoma": ("melanoma", "visit == 'Pre'"),
    "Montgomery": ("montgomery", "sex == sex"),
    "GTEx": ("gtex", "tissue == 'muscle'"),
    "yeast Snf2": ("yeast_48x2", "condition == 'Snf2' and not bad_replicate"),
    "melanoma on treatment": ("melanoma", "visit == 'On'"),
    "GTEx heart": ("gtex", "tissue == 'heart'"),
}
#: The default test was tuned on the first two, and later on the next two as well. The rest played no part in it.
MAIN, UNSEEN = list(POOLS)[:4], list(POOLS)[4:]
SIZES = (3, 5, 10, 20)
WITH_EFFECTS, NULL = 30, 15
LEVEL = 0.05
CACHE = Path(os.environ.get("WELLPOWERED_PEER_CACHE", Path.home() / ".cache/wellpowered/peers"))


class Study(NamedTuple):
    counts: np.ndarray
    #: 0 or 1 for each sample.
    group: np.ndarray
    #: The true log2 fold changes.
    truth: np.ndarray
    #: A second factor for the design, if any.
    batch: np.ndarray | None = None


def read(name):
    folder = SHARED / "data/bulk" / name
    counts, samples = (pd.read_csv(folder / file, sep="\t", index_col=0) for file in ("counts.tsv.gz", "samples.tsv"))
    return counts[samples.index], samples


@cache
def pool(name):
    counts, samples = read(POOLS[name][0])
    values = counts[samples.query(POOLS[name][1]).index].to_numpy(np.int64)
    return values[values.mean(axis=1) >= 1]


def sizes(name):
    return [size for size in SIZES if 2 * size <= pool(name).shape[1]]


def effects(genes, share, rng):
    return (rng.random(genes) < share) * rng.uniform(0.5, 2, genes) * rng.choice([-1, 1], genes)


def thinned(counts, changes, rng):
    """Counts with these log2 changes (genes, samples), by dropping reads."""
    counts, rows = counts.copy(), np.flatnonzero(changes.any(axis=1))
    counts[rows] = rng.binomial(counts[rows], np.exp2(changes[rows] - changes[rows].max(axis=1, keepdims=True)))
    return counts


def deal(values, first, second, share, rng):
    counts = values[:, rng.choice(values.shape[1], first + second, replace=False)]
    group, truth = np.repeat([0, 1], [first, second]), effects(len(values), share, rng)
    return Study(thinned(counts, np.outer(truth, group), rng), group, truth)


def studies(name, size, null=False):
    for index in range(NULL if null else WITH_EFFECTS):
        rng = np.random.default_rng([list(POOLS).index(name), size, null, index])
        yield deal(pool(name), size, size, 0.0 if null else 0.1, rng)


def score(called, truth):
    """The false discovery proportion and the power."""
    return (called & (truth == 0)).sum() / max(called.sum(), 1), called[truth != 0].sum() / max((truth != 0).sum(), 1)


@quiet()
def tested(study, test=None, **options):
    """Our table for a study. `options` go to the fit."""
    names = [f"s{each}" for each in range(len(study.group))]
    sheet, design = pd.DataFrame({"group": np.array(["a", "b"])[study.group]}, names), "~ group"
    if study.batch is not None:
        sheet["batch"], design = [f"b{each}" for each in study.batch], "~ batch + group"
    fit = wp.de.fit(pd.DataFrame(study.counts, columns=names), sheet, design, threads=1, **options)
    return wp.de.test(fit, ("group", "b", "a"), test=test, alpha=LEVEL, threads=1)


def judged(study, **options):
    table, truth = tested(study, **options), study.truth
    scores = dict(zip(("false", "power"), score(table["padj"].to_numpy() < LEVEL, truth), strict=True))
    if "lower" not in table:
        return scores
    has = table["lower"].notna().to_numpy()
    covered, changed = ((table["lower"] <= truth) & (truth <= table["upper"])).to_numpy(), has & (truth != 0)
    slope = table["log2FoldChange"][changed] @ truth[changed] / (truth[changed] @ truth[changed])
    return scores | {"covered": covered[has].mean(), "changed covered": covered[changed].mean(), "slope": slope}


def peer_padj(method, tables, matrices):
    """Adjusted p-values of the last coefficient by "voom" or "edger", after edgeR's filter and TMM. They are cached."""
    CACHE.mkdir(parents=True, exist_ok=True)
    files, missing = [], []
    with tempfile.TemporaryDirectory() as folder:
        for counts, matrix in zip(tables, matrices, strict=True):
            content = np.array([*counts.shape, matrix.shape[1]], np.int32).tobytes()
            content += counts.astype(np.int32).tobytes("F") + matrix.astype(np.float64).tobytes("F")
            files.append(CACHE / f"{method}-{hashlib.sha1(content).hexdigest()}")
            if not files[-1].exists():
                missing.append(Path(folder) / files[-1].name)
                missing[-1].write_bytes(content)
        if missing:
            subprocess.run(["Rscript", Path(__file__).with_name("_pools.R"), method, CACHE, *missing], check=True)
    return [np.fromfile(file) for file in files]


def peer_scores(method, dealt):
    matrices = [np.column_stack([np.ones(len(each.group)), each.group]) for each in dealt]
    padj = peer_padj(method, [each.counts for each in dealt], matrices)
    return np.array([score(values < LEVEL, each.truth) for values, each in zip(padj, dealt, strict=True)])
