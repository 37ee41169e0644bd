"""Gene sets in random splits of real samples: how often a set is called, and the power beside limma's fry.

Melanoma and Montgomery were used to choose the weights of genes, among about 20, and the prior. GTEx was held back.
The weights of genes with few reads were chosen among five, on simulated counts and other draws of Montgomery.
"""

import hashlib
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement, Mark, most_by_chance
from verification._pools import CACHE, LEVEL, POOLS, read, thinned
from wellpowered.core.checks import quiet
from wellpowered.data.annotation import annotate
from wellpowered.stats.multitest import benjamini_hochberg

SIZES = {"melanoma": (3, 5, 10), "Montgomery": (3, 5, 10), "GTEx": (3, 5)}
STUDIES, CHANGED_SETS, CHANGE = 40, 3, 0.75
SPLITS, MOST_STUDIES_WITH_CALLS = 75, 0.08
#: The prior was chosen with this seed too.
SEED = 17


@cache
def hallmark(name):
    """The counts and sheet of a data set, and the Hallmark sets as rows of the counts."""
    counts, samples = read(POOLS[name][0])
    counts = counts[counts[samples.query(POOLS[name][1]).index].mean(axis=1) >= 1]
    symbols = annotate(counts.index, pd.read_csv(SHARED / "data/genes/human.tsv.gz", sep="\t"))["gene_name"]
    sets = wp.io.read_gene_sets(SHARED / "data/genes/hallmark.gmt")
    rows = [np.flatnonzero(symbols.isin(genes)) for genes in sets.values()]
    return counts.reset_index(drop=True), samples, rows


def planted(name, size):
    """Studies in which half of the genes of a few sets are thinned in one group: the counts, and those sets."""
    counts, samples, rows = hallmark(name)
    pool = counts[samples.query(POOLS[name][1]).index].to_numpy(np.int64)
    for index in range(STUDIES):
        rng = np.random.default_rng([SEED, list(SIZES).index(name), size, index])
        chosen, changes = rng.choice(len(rows), CHANGED_SETS, replace=False), np.zeros(len(pool))
        for each in chosen:
            changes[rng.choice(rows[each], len(rows[each]) // 2, replace=False)] = -CHANGE
        dealt = pool[:, rng.choice(pool.shape[1], 2 * size, replace=False)]
        yield thinned(dealt, np.outer(changes, np.repeat([0, 1], size)), rng), chosen


def fry(tables, rows):
    """The p-values of each set in each study. They are cached."""
    CACHE.mkdir(parents=True, exist_ok=True)
    pairs = pd.DataFrame([(place, row + 1) for place, each in enumerate(rows) for row in each], columns=["set", "row"])
    listed, files, missing = pairs.to_csv(), [], []
    with tempfile.TemporaryDirectory() as folder:
        for counts in tables:
            content = np.append(counts.shape[1], counts.ravel("F")).astype(np.int32).tobytes()
            files.append(CACHE / f"fry-{hashlib.sha1(content + listed.encode()).hexdigest()}")
            if not files[-1].exists():
                missing.append(Path(folder) / files[-1].name)
                missing[-1].write_bytes(content)
        if missing:
            (Path(folder) / "sets.csv").write_text(listed)
            script = Path(__file__).with_name("_sets.R")
            subprocess.run(["Rscript", script, CACHE, Path(folder) / "sets.csv", *missing], check=True)
    return np.array([np.fromfile(file) for file in files])


def ours(counts, sheet, rows, design="~ group", contrast=("group", "b", "a"), hidden=None, **options):
    with quiet():
        fit = wp.de.fit(pd.DataFrame(counts, columns=sheet.index), sheet, design, hidden=hidden, threads=1)
        return wp.de.gene_sets(fit, dict(enumerate(rows)), contrast, threads=1, **options)["pvalue"].to_numpy()


def groups(*sizes):
    labels = np.repeat(list("abc")[: len(sizes)], sizes)
    return pd.DataFrame({"group": labels}, [f"s{index}" for index in range(len(labels))])


def splits(name, sizes, rng, **options):
    counts, samples, rows = hallmark(name)
    pool = counts[samples.query(POOLS[name][1]).index].to_numpy()
    for _ in range(SPLITS):
        yield ours(pool[:, rng.choice(pool.shape[1], sum(sizes), replace=False)], groups(*sizes), rows, **options)


def uneven_splits(name, size, kept, rng):
    """The second group keeps a fifth as many of its reads as the first."""
    counts, samples, rows = hallmark(name)
    pool = counts[samples.query(POOLS[name][1]).index].to_numpy(np.int64)
    for _ in range(SPLITS):
        dealt = pool[:, rng.choice(pool.shape[1], 2 * size, replace=False)]
        yield ours(rng.binomial(dealt, np.repeat([kept, kept / 5], size)), groups(size, size), rows)


def patient_splits(is_within, rng):
    """Twelve patients, some with one tumour. The label is dealt to whole patients, or within each."""
    counts, samples, rows = hallmark("melanoma")
    for _ in range(SPLITS):
        patients = rng.choice(samples["patient"].unique(), 12, replace=False)
        sheet = samples[samples["patient"].isin(patients)]
        side = pd.Index(patients).get_indexer(sheet["patient"]) % 2
        side = (
            rng.integers(2, size=12)[pd.factorize(sheet["patient"])[0]] ^ (sheet["visit"] == "On")
            if is_within
            else side
        )
        sheet = sheet.assign(group=np.where(side, "b", "a"))
        yield ours(counts[sheet.index].to_numpy(), sheet, rows, "~ group + (1|patient)")


def paired_splits(name, count, rng):
    counts, samples, rows = hallmark(name)
    pool = counts[samples.query(POOLS[name][1]).index].to_numpy()
    sheet = groups(count, count).assign(patient=[f"p{each}" for each in range(count)] * 2)
    for _ in range(SPLITS):
        yield ours(pool[:, rng.choice(pool.shape[1], 2 * count, replace=False)], sheet, rows, "~ patient + group")


def level(what, pvalues):
    pvalues = np.array(list(pvalues))
    called = (benjamini_hochberg(pvalues) < LEVEL).any(axis=1).mean()
    measured = f"{called:.1%} of {len(pvalues)}; {(pvalues < LEVEL).mean():.1%} of p < 0.05"
    most = min(most_by_chance(LEVEL, len(pvalues)), MOST_STUDIES_WITH_CALLS)
    return Mark(f"Null studies with a set called: {what}", measured, f"5%; fails over {most:.1%}", called <= most)


def power(name):
    rows, found = hallmark(name)[2], {}
    for size in SIZES[name]:
        tables, chosen = zip(*planted(name, size), strict=True)
        pvalues = np.array([[ours(each, groups(size, size), rows) for each in tables], fry(tables, rows)])
        found[size] = np.take_along_axis(benjamini_hochberg(pvalues) < LEVEL, np.array([chosen]), -1).mean(axis=(1, 2))
    our_power, their_power = np.mean(list(found.values()), axis=0)
    return Agreement(
        f"Power with half of a set thinned by 0.75 log2: {name}, {', '.join(map(str, found))} a group",
        f"{our_power:.2f} ({', '.join(f'{each[0]:.2f}' for each in found.values())})",
        f"at least fry's {their_power:.2f} ({', '.join(f'{each[1]:.2f}' for each in found.values())})",
        our_power >= their_power,
    )


def run():
    rng = np.random.default_rng(SEED)
    for name, sizes in SIZES.items():
        designs = [*((size, size) for size in sizes), (3, 7)]
        yield level(f"{name}, 3 to {sizes[-1]} a group", (p for each in designs for p in splits(name, each, rng)))
        yield power(name)
    yield level(
        "melanoma, a random term for patients",
        (p for is_within in (False, True) for p in patient_splits(is_within, rng)),
    )
    yield level("Montgomery, three groups against ~ 1", splits("Montgomery", (4, 4, 4), rng, reduced="~ 1"))
    yield level("Montgomery, 8 a group, hidden factors", splits("Montgomery", (8, 8), rng, hidden="auto"))
    for name, size, kept in (("Montgomery", 5, 0.01), ("Montgomery", 20, 0.01), ("melanoma", 20, 0.002)):
        what = f"{name}, {size} a group, at {kept:.1%} and {kept / 5:.2%} of the depth"
        yield level(what, uneven_splits(name, size, kept, np.random.default_rng([SEED, size])))
    for name in ("melanoma", "Montgomery"):
        yield level(f"{name}, 3, 4, 6 and 10 pairs", (p for n in (3, 4, 6, 10) for p in paired_splits(name, n, rng)))
