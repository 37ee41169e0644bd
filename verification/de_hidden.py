"""The studies of de_false_discoveries, with hidden="auto", and studies whose effects lie along a real factor.

In the latter, the genes that change are those that follow one of the pool's first three principal components most
closely, and they change in its direction. Hidden factors were tuned on other studies from the same four pools."""

import numpy as np
import pandas as pd

from verification import Mark, _pools
from verification._pools import MAIN
from verification.de_false_discoveries import level_marks, parts, power_mark, table

GENES, COMPONENTS, STUDIES = 6000, 3, 9


def along_factors(name, share):
    values = _pools.pool(name)
    values = values[:: -(-len(values) // GENES)]
    logs = np.log(values / values.sum(axis=0) * values.sum(axis=0).mean() + 5)
    logs = (logs - logs.mean(axis=1, keepdims=True)) / np.sqrt(logs.var(axis=1, keepdims=True) + 0.02)
    components, size = np.linalg.svd(logs, full_matrices=False)[0].T, min(10, values.shape[1] // 2)
    for index in range(STUDIES):
        rng, loadings = np.random.default_rng([MAIN.index(name), index]), components[index % COMPONENTS]
        is_changed = np.abs(loadings) > np.quantile(np.abs(loadings), 1 - share)
        truth, group = is_changed * np.sign(loadings) * rng.uniform(0.5, 2, len(values)), np.repeat([0, 1], size)
        counts = values[:, rng.choice(values.shape[1], 2 * size, replace=False)]
        yield _pools.Study(_pools.thinned(counts, np.outer(truth, group), rng), group, truth)


def effects_kept():
    for share in (0.1, 0.3):
        studies = [study for name in MAIN for study in along_factors(name, share)]
        for label, hidden in (("default", None), ('hidden="auto"', "auto")):
            rows = pd.DataFrame([_pools.judged(study, hidden=hidden) for study in studies])
            mean, error = rows.mean(), rows["false"].sem()
            what = f"{share:.0%} of genes change along a factor, {label}"
            shown = f"{mean['slope']:.2f} (power {mean['power']:.2f})"
            yield Mark(f"{what}: estimated over true fold change", shown, "0.9 to 1.1", abs(mean["slope"] - 1) <= 0.1)
            shown, passed = f"{mean['false']:.3f} (se {error:.3f})", mean["false"] <= 0.05 + 2 * error
            yield Mark(f"{what}: false discoveries", shown, "0.05, within 2 se", passed)


def run():
    yield from effects_kept()
    for where, cells in parts(table(MAIN, hidden="auto")).items():
        yield from level_marks(where, cells)
        yield power_mark(where, cells, 1.2)
