"""Where a normalised table cannot be told from counts, the default test still keeps its stated rates.

Studies with a known truth are dealt from seven pools of real replicates, normalised, and rounded, with all genes and
with the weak ones dropped. Those that pass as counts are tested. Nothing was tuned on them."""

from collections import defaultdict

import numpy as np
import pandas as pd

from verification import Mark, _pools, most_by_chance
from verification._pools import LEVEL, POOLS
from verification.io_normalised import gene_lengths, kinds_of_rates, passes, strong_genes

WITH_EFFECTS, NULL = 30, 30
LEAST_COVERAGE = 0.93


def let_through(study, lengths, rng):
    """By kind, the study in each normalised form that passes as counts."""
    for kind, table in kinds_of_rates(study.counts, lengths[:, None]):
        if kind.endswith("rounded"):
            for genes in (np.ones(len(table), bool), strong_genes(table, rng, of_counts=False)):
                if passes(table[genes]):
                    yield kind, study._replace(counts=table[genes], truth=study.truth[genes]), genes


def run():
    scores, calls = defaultdict(list), defaultdict(list)
    for place, (name, (data, replicates)) in enumerate(POOLS.items()):
        rng = np.random.default_rng([15, place])
        counts, samples = _pools.read(data)
        values = counts[samples.query(replicates).index].to_numpy(np.int64)
        lengths = gene_lengths(counts.index, rng)
        for size in _pools.sizes(name)[:3]:
            for share in [0.1] * WITH_EFFECTS + [0.0] * NULL:
                raw = _pools.deal(values, size, size, share, rng)
                for kind, study, genes in let_through(raw, lengths, rng):
                    if share:
                        as_counts = _pools.judged(study._replace(counts=raw.counts[genes]))
                        scores[kind].append(_pools.judged(study) | {"power of counts": as_counts["power"]})
                    else:
                        calls[kind].append((_pools.tested(study)["padj"] < LEVEL).any())
    for kind, rows in scores.items():
        table, nulls = pd.DataFrame(rows), calls[kind]
        mean, error = table.mean(), table["false"].sem()
        shown = f"{mean['false']:.3f} ± {error:.3f}, in {len(table)} studies"
        yield Mark(f"{kind}: false discoveries", shown, "0.05, within 2 se", mean["false"] <= LEVEL + 2 * error)
        is_rare = np.mean(nulls) <= most_by_chance(LEVEL, len(nulls))
        yield Mark(f"{kind}: null studies with a call", f"{sum(nulls)} of {len(nulls)}", "5%, within 2 se", is_rare)
        covered = mean[["covered", "changed covered"]]
        shown = f"{covered.iloc[0]:.1%}; {covered.iloc[1]:.1%}"
        target = f"95%; fails under {LEAST_COVERAGE:.0%}"
        yield Mark(
            f"{kind}: intervals that hold the truth; in changed genes", shown, target, covered.min() >= LEAST_COVERAGE
        )
        shown = f"{mean['slope']:.2f}; {mean['power']:.2f}; {mean['power of counts']:.2f}"
        yield Mark(f"{kind}: estimated over true fold change; power; power with the counts", shown)
