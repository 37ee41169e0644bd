"""Studies with no effect, on tables as users bring them: with every gene, however weak, and in many designs.

Melanoma's tumours get labels at random, as they are and thinned to the depth of sums of a few hundred cells. Every
second gene is used. The guards for pairs and for weak genes were set on other draws of these tumours."""

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Mark, _pools, most_by_chance
from verification._pools import LEVEL
from wellpowered.core.checks import quiet

STUDIES, SHALLOW, TAIL = 15, 0.01, 0.001
#: By name: whether patients give two samples, the design, and the options of the fit and of the test.
DESIGNS = {
    "two groups": (False, "~ group", {}, {}),
    "four batches": (False, "~ batch + group", {}, {}),
    "four groups at once": (False, "~ batch", {}, {"reduced": "~ 1"}),
    "an interaction": (False, "~ sex * group", {}, {}),
    "a skewed covariate": (False, "~ numeric(level)", {}, {}),
    "a spline": (False, "~ spline(time, 3)", {}, {"reduced": "~ 1"}),
    "hidden factors": (False, "~ group", {"hidden": "auto"}, {}),
    "pairs": (True, "~ patient + group", {}, {}),
    "a random term, within": (True, "~ arm + group + (1|patient)", {}, {}),
    "a random term, between": (True, "~ group + arm + (1|patient)", {}, {}),
}


def deal(samples, size, is_paired, rng):
    if is_paired:
        twice = samples[samples["patient"].duplicated(keep=False)]
        chosen = rng.permutation(twice["patient"].unique().tolist())[: size // 2]
        sheet = pd.concat([twice[twice["patient"] == patient].sample(2, random_state=rng) for patient in chosen])
    else:
        sheet = samples[samples["visit"] == "Pre"].sample(size, random_state=rng)
    return sheet.assign(
        group=np.resize(["a", "b"], size),
        sex=np.resize(["f", "f", "m", "m"], size),
        arm=np.resize(["x", "x", "y", "y"], size),
        batch=[f"b{4 * place // size}" for place in range(size)],
        level=rng.lognormal(0, 0.7, size),
        time=np.arange(size) // 2 * 1.5,
    )


@quiet()
def null_table(counts, sheet, kept, design, rng):
    _, formula, fitting, testing = design
    table = counts[sheet.index]
    table = pd.DataFrame(rng.binomial(table, kept), table.index, table.columns) if kept < 1 else table
    return wp.de.test(wp.de.fit(table, sheet, formula, threads=1, **fitting), threads=1, **testing)


def run():
    counts, samples = _pools.read("melanoma")
    for place, (name, design) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng(place)
        settings = [(size, kept) for size in (12, 32) for kept in (1, SHALLOW)] * STUDIES
        tables = [null_table(counts[::2], deal(samples, n, design[0], rng), kept, design, rng) for n, kept in settings]
        calls = np.array([(table["padj"] < LEVEL).any() for table in tables])
        tail = np.mean([(table["pvalue"].dropna() < TAIL).mean() for table in tables])
        print(name, calls.reshape(STUDIES, -1).sum(axis=0))
        shown, passed = f"{calls.sum()} of {len(calls)}; {tail:.2%}", calls.mean() <= most_by_chance(LEVEL, len(calls))
        yield Mark(f"{name}: null studies with a call; p-values under {TAIL:.1%}", shown, "5%, within 2 se", passed)
