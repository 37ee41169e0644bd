"""Small runs that make Numba compile. `python -m` of this module runs those that it is given by name."""

import sys
import warnings
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

import wellpowered as wp
from wellpowered.core.checks import quiet
from wellpowered.core.kernel_cache import UNSAVED

if TYPE_CHECKING:
    from anndata import AnnData

#: Kernels that read cells are compiled for each type of number, and files nearly always hold one of these.
FLOATS, INTEGERS = (np.float32, np.float64), (np.int32, np.int64)
#: Two genes in one group of samples.
COUNTS, ONE_GROUP = np.array([[0.0, 3, 20, 9], [5, 2, 0, 7]]), np.ones((4, 1))


def markers() -> None:
    for cells in chain(_in_every_layout(), _in_every_layout(logged=True)):
        for method in ("wilcoxon", "t-test", "logreg"):
            table = wp.markers.rank(cells, "group", method=method, threads=1)
        wp.markers.rank(cells, "group", genes=cells.var_names[:5], strata="donor", threads=1)
        wp.markers.rank(cells, "group", reference="background", threads=1)
        wp.markers.plots.dot_plot(table, cells)
    # The tails of a small group among sparse, tied counts are worked out in ways of their own.
    tied = np.random.default_rng(1).poisson(np.geomspace(0.02, 3, 60) * np.repeat([4, 1], [12, 228])[:, None])
    cells.X, cells.obs["group"] = np.log1p(tied), np.repeat(["few", "many"], [12, 228])
    for strata in (None, "donor"):
        wp.markers.rank(cells, "group", strata=strata, scale="log1p", threads=1)


def pseudobulk() -> None:
    for cells in _in_every_layout():
        wp.de.pseudobulk(cells, "donor", "group", threads=1)


def _in_every_layout(logged: bool = False) -> Iterator["AnnData"]:
    from anndata import AnnData
    from scipy import sparse

    made = wp.markers.simulate(cells=240, genes=60, rng=1, threads=1).data
    counts, obs = sparse.csr_array(made.X).toarray(), made.obs.assign(donor=np.resize([*"abcd"], made.n_obs))
    counts = np.log1p(counts) if logged else counts
    for kind in FLOATS if logged else (*FLOATS, *INTEGERS):
        values = counts.astype(kind)
        strided = values.repeat(2, axis=1)[:, ::2]  # As a few genes of a wide matrix are.
        for matrix in (values, np.asfortranarray(values), strided, sparse.csr_array(values), sparse.csc_array(values)):
            yield AnnData(matrix, obs, made.var)
    # Rows out of order, and the wide indices of a very large matrix.
    for index in (np.int32, np.int64):
        rows = sparse.csr_array(counts.astype(np.float32))[:, np.arange(made.n_vars)[::-1]]
        rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
        yield AnnData(rows, obs, made.var)


def migration() -> None:
    speeds = wp.migration.simulate(plates=3, wells=2, cells=10, effects=[0.2, -0.2], rng=1).data
    for model in ("default", "cellmig"):
        fit = wp.migration.fit(speeds, model=model, chains=2, warmup=20, draws=100, rng=1, threads=1)
        wp.migration.loo(fit, threads=1)


def cycle() -> None:
    values = wp.cycle.simulate(cells=60, features=6, missing=0.05, rng=1).data
    wp.cycle.fit(values, reference=None, rng=1, threads=1)
    wp.cycle.test(values.dropna(), reference=None, replicates=20, rng=1, threads=1)
    genes = wp.cycle.simulate_genes(cells=100, rng=1).data
    wp.cycle.fit(genes, rng=1, threads=1)


def counts() -> None:
    made = wp.counts.simulate(genes=200, per_group=4, batches=2, rng=1)
    data = made.data, made.samples
    wp.counts.overdispersion(*data, "~ group", threads=1)
    fit = wp.de.fit(*data, "~ batch + group", hidden="auto", threads=1)
    wp.de.test(fit, threads=1)
    wp.de.test(fit, test="wald", threads=1)
    wp.batch.correct(*data, "batch", "~ group", threads=1)
    wp.batch.correct(*data, "batch", "~ group", method="combat", parametric=False, threads=1)
    wp.batch.svaseq(*data, "~ group", threads=1)


# These reach the last kernels of an analysis without the first, which another process is compiling.


def scoring() -> None:
    from wellpowered.de.engines.deseq2.coefficients import scoring_fails

    scoring_fails(COUNTS, ONE_GROUP, np.zeros(len(ONE_GROUP)), np.ones(len(COUNTS)), np.ones(len(COUNTS), bool))


def leverages() -> None:
    from wellpowered.counts.glm import driver

    driver.leverages(COUNTS + 1, ONE_GROUP)


def zeros() -> None:
    from wellpowered.counts.laws.likelihood import Fitted, fit_zinb

    fit_zinb(COUNTS, ONE_GROUP, Fitted(COUNTS + 1, *np.zeros((3, len(COUNTS)))))


def quantiles() -> None:
    from wellpowered.batch.correct.quantiles import match_quantiles

    law = np.array([5.0]), np.array([0.1])
    match_quantiles(np.array([4.0]), law, law)


def diagnostics() -> None:
    from wellpowered.stats.mcmc.diagnostics import diagnose
    from wellpowered.stats.mcmc.psis import leave_out

    draws = np.random.default_rng(1).standard_normal((2, 100, 2))
    diagnose(draws)
    leave_out(draws[..., 0].astype(np.float32))


def ranked_rows() -> None:
    from wellpowered.data.labels import Labels
    from wellpowered.markers.groups import compare_groups
    from wellpowered.markers.kernels import columns, entries, fields, tally, transform
    from wellpowered.markers.kernels.tails import dealing, rows, shapes

    two_groups = compare_groups(Labels(np.array([0, 0, 1, 1]), ["a", "b"], []), None, None, None)
    tallies, order = np.ones((len(fields.COLUMNS), 3, 2)), np.empty((2, 2), np.int16)
    flags = dict.fromkeys(("ranked", "tie_correct", "accurate", "allows_for_depth"), True)
    as_given = transform.Transform(np.empty(0), 0.0)
    test = tally.Test("wilcoxon", **flags, scaled=False, penalty=1.0, comparison=two_groups, transform=as_given)
    columns.finish_groups(tallies, slice(0, 2), columns.NORMAL, tallies.sum(axis=1), test, np.ones(2), order)
    no_values = entries.Entries(np.zeros(1, np.uint64), np.empty(0), np.empty(0, np.uint32), np.empty(0, np.uint32))
    batch, none = rows.Batch(no_values, no_values, tallies, two_groups.strata, np.zeros(1)), np.empty(0, np.int64)
    shapes.tied_shapes(batch, none)
    dealing.deal(batch, np.zeros(0, rows.ROW), none)


WHOLE = (markers, pseudobulk, migration, cycle, counts)
LAST = (scoring, leverages, zeros, quantiles, diagnostics, ranked_rows)
WARM_UPS: dict[str, Callable[[], None]] = {each.__name__: each for each in (*WHOLE, *LAST)}


def run(names: list[str]) -> None:
    with quiet(), warnings.catch_warnings(action="ignore"):  # Such small runs rightly draw warnings.
        for name in names:
            WARM_UPS[name]()


if __name__ == "__main__":
    run(sys.argv[1:])
    sys.exit(f"The cache cannot be written: {UNSAVED[0]}" if UNSAVED else 0)
