"""The default test's level in harder designs, and its calls on real contrasts beside limma-voom's.

Each design has 20 studies with effects and 10 without from each of the four pools, of 6,000 genes at most."""

from functools import partial

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Agreement, Mark, _pools
from verification._pools import LEVEL, MAIN, Study, deal, thinned
from wellpowered.core.checks import quiet

STUDIES, NULLS, GENES = 20, 10, 6000
CONTRASTS = {
    "pasilla": ("~ type + condition", {"condition": "untreated"}),
    "airway": ("~ cell + dex", {"dex": "untrt"}),
    "fission": ("~ strain + minute", {}),
    "gtex": ("~ tissue", {}),
}


def with_batch(values, share, rng):
    """Two batches, 4:1 and 1:4 in the groups, that differ in half of the genes."""
    study, batch = deal(values, 5, 5, share, rng), np.array([0, 0, 0, 0, 1, 0, 1, 1, 1, 1])
    shifts = 2 * _pools.effects(len(values), 0.5, rng)
    return study._replace(counts=thinned(study.counts, np.outer(shifts, batch), rng), batch=batch)


def with_depths(kept):
    def make(values, share, rng):
        study = deal(values, 5, 5, share, rng)
        return study._replace(counts=rng.binomial(study.counts, kept(rng)))

    return make


def one_way(values, share, rng):
    """A quarter of the genes go up, and none down."""
    study, truth = deal(values, 5, 5, 0.0, rng), np.abs(_pools.effects(len(values), 2.5 * share, rng))
    return study._replace(counts=thinned(study.counts, np.outer(truth, study.group), rng), truth=truth)


def noisier_few(values, share, rng):
    """The small group's counts get a further coefficient of variation of 35%."""
    study = deal(values, 3, min(9, values.shape[1] - 3), share, rng)
    kept = 0.3 * np.where(study.group == 0, rng.gamma(8, 1 / 8, study.counts.shape), 1)
    return study._replace(counts=rng.binomial(study.counts, np.minimum(kept, 1)))


DESIGNS = {
    "2 v 2": lambda values, share, rng: deal(values, 2, 2, share, rng),
    "3 v 9": lambda values, share, rng: deal(values, 3, min(9, values.shape[1] - 3), share, rng),
    "unbalanced batch in the design": with_batch,
    "depths spread tenfold": with_depths(lambda rng: rng.permutation(np.geomspace(0.1, 1, 10))),
    "one group a tenth as deep": with_depths(lambda _: np.repeat([1, 0.1], 5)),
    "a quarter of the genes go up, and none down": one_way,
    "3 v 9, and the three vary more": noisier_few,
}


def level(name, make, sources):
    rows, calls = [], []
    for place, values in enumerate(sources):
        rng = np.random.default_rng([place, len(name)])
        rows += [_pools.judged(make(values, 0.1, rng)) for _ in range(STUDIES)]
        calls += [(_pools.tested(make(values, 0.0, rng))["padj"] < LEVEL).any() for _ in range(NULLS)]
    mean, error = pd.DataFrame(rows).mean(), pd.DataFrame(rows)["false"].sem()
    shown = (
        f"{mean['false']:.3f} ± {error:.3f}; {sum(calls)} of {len(calls)}; {mean['power']:.2f}; {mean['covered']:.1%}"
    )
    passed = mean["false"] <= 0.05 + 2 * error
    return Mark(f"{name}: false; null studies with a call; power; coverage", shown, "0.05, within 2 se", passed)


def as_sparse(values, share, rng):
    """Real donors at the depth of 10 to 100 cells, with a read a gene in every ten cells."""
    study = deal(values, 4, 4, share, rng)
    reads = len(values) * rng.permutation(np.geomspace(1, 10, 8))
    return Study(rng.binomial(study.counts, np.minimum(reads / study.counts.sum(axis=0), 1)), study.group, study.truth)


def three_a_group(values, share, rng, kept):
    study = deal(values, 3, 3, share, rng)
    return study._replace(counts=rng.binomial(study.counts, kept))


def real_contrasts():
    for name, (design, reference) in CONTRASTS.items():
        counts, samples = _pools.read(name)
        with quiet():
            fit = wp.de.fit(counts, samples, design, reference=reference, factors=["minute"] * (name == "fission"))
            ours = wp.de.test(fit, alpha=LEVEL)["padj"].to_numpy() < LEVEL
        theirs = _pools.peer_padj("voom", [counts.to_numpy()], [fit.design.matrix])[0] < LEVEL
        share = ours[theirs].mean()
        shown = f"{share:.1%} of {theirs.sum():,}; {ours.sum():,}"
        yield Agreement(f"{name}, {fit.design.names[-1]}: voom's genes found; our calls", shown, "85%", share >= 0.85)


def run():
    yield from real_contrasts()
    pools = [values[:: -(-len(values) // GENES)] for values in map(_pools.pool, MAIN)]
    for name, make in DESIGNS.items():
        yield level(name, make, pools)
    yield level("sums as sparse as those of 10 to 100 cells", as_sparse, pools)
    for genes in (200, 1000):
        panels = [values[:: len(values) // genes] for values in pools]
        yield level(f"a panel of {genes:,} genes, 3 v 3", partial(three_a_group, kept=1), panels)
        yield level(f"the same {genes:,} at a fiftieth of the depth", partial(three_a_group, kept=0.02), panels)
