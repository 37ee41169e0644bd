"""Large studies with no effect, in which one group was sequenced far less deeply than the other.

That is usual in pseudobulk, where a cell type is rarer in one group. Any bias of weak genes by depth then adds up over
the samples. Melanoma's tumours get labels at random and are thinned; every fourth gene is used, however weak. The
allowance for counting noise was fitted to exact sums over count laws (27 variants), and tried on other draws of these.
"""

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Mark, _pools, most_by_chance
from verification._pools import LEVEL
from verification.de_whole_tables import deal
from wellpowered.core.checks import quiet

STUDIES, WEAK = 20, 5
#: The share of the reads that is kept in each group.
DEPTHS = ((0.03, 0.003), (0.01, 0.003), (0.2, 1.0))
#: By name: whether patients give two samples, how many samples there are, the design, and the options of the test.
DESIGNS = {
    "25 v 25": (False, 50, "~ group", {}),
    "44 pairs": (True, 88, "~ patient + group", {}),
    "44 patients as a random term": (True, 88, "~ group + (1|patient)", {}),
    "the same against a reduced design": (True, 88, "~ group + (1|patient)", {"reduced": "~ 1"}),
}


@quiet()
def null_table(counts, sheet, depths, design, options, rng):
    kept = np.where(sheet["group"] == "a", *depths)
    table = pd.DataFrame(rng.binomial(counts[sheet.index], kept), counts.index, sheet.index)
    return wp.de.test(wp.de.fit(table, sheet, design, threads=1), threads=1, **options)


def run():
    counts, samples = _pools.read("melanoma")
    for place, (name, (is_paired, size, design, options)) in enumerate(DESIGNS.items()):
        rng = np.random.default_rng([23, place])
        tables = [
            null_table(counts[::4], deal(samples, size, is_paired, rng), depths, design, options, rng)
            for depths in DEPTHS * STUDIES
        ]
        calls = np.array([(table["padj"] < LEVEL).any() for table in tables])
        weak = np.mean([(table["pvalue"][table["baseMean"] < WEAK].dropna() < LEVEL).mean() for table in tables])
        shown, passed = f"{calls.sum()} of {len(calls)}; {weak:.1%}", calls.mean() <= most_by_chance(LEVEL, len(calls))
        yield Mark(f"{name}: null studies with a call; weak genes with p < 0.05", shown, "5%, within 2 se", passed)
