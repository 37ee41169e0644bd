"""Every way of testing a group effect in the presence of batches, on the arrays of one simulated table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.batch.correct.combat import Variant, fit_combat, remove_combat
from wellpowered.batch.correct.combat_seq import combat_seq
from wellpowered.batch.correct.linear import contrasts, fit_linear, remove_linear
from wellpowered.batch.factors.estimate import deviance_residuals
from wellpowered.batch.scale import depths, log_counts
from wellpowered.counts.simulation.layout import Layout
from wellpowered.counts.size_factors import estimate
from wellpowered.de.engines.choose import test_counts
from wellpowered.de.engines.tested import Question
from wellpowered.stats.hidden import ruv
from wellpowered.stats.hidden.surrogates import count_factors, default_cap, reweighted
from wellpowered.stats.least_squares import basis, centred, estimator, residuals, squares, varies
from wellpowered.stats.moderation import moderate
from wellpowered.stats.multitest import benjamini_hochberg

IGNORE, DESIGN, CLEAN = "ignore the batch", "batch in the design", "no batch effect"


class Answer(NamedTuple):
    """A test of the second group against the first, and the log values as the method leaves them."""

    effect: np.ndarray
    pvalue: np.ndarray
    padj: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Table:
    counts: np.ndarray
    clean: np.ndarray | None
    #: Genes with no group effect, for RUVg.
    controls: np.ndarray
    layout: Layout
    alpha: float
    #: The test of `de` that counts get.
    test: str

    @cached_property
    def logs(self) -> np.ndarray:
        return log_counts(self.counts, depths(self.counts, []))

    @cached_property
    def used(self) -> np.ndarray:
        return varies(self.counts)

    @property
    def groups(self) -> np.ndarray:
        return np.eye(self.layout.groups)[self.layout.group, 1:]

    @property
    def batches(self) -> np.ndarray:
        return contrasts(self.layout.batch, self.layout.batches)

    @property
    def model(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self.groups)), self.groups])

    @property
    def factors(self) -> int:
        return min(self.layout.batches - 1, np.subtract(*self.model.shape) - 1)

    def without(self, unwanted: np.ndarray) -> np.ndarray:
        return remove_linear(self.logs, fit_linear(self.logs, unwanted, self.groups), unwanted)


def _test_counts(table: Table, covariates: np.ndarray | None = None, counts: np.ndarray | None = None) -> Answer:
    counts = table.counts if counts is None else counts
    matrix = table.model if covariates is None else np.column_stack([table.model, covariates])
    factors, groups = estimate(counts).factors, tuple(table.layout.group == code for code in (0, 1))
    question = Question(np.eye(matrix.shape[1])[1], groups=groups, alpha=table.alpha, may_recentre=True)
    tested = test_counts(counts, matrix, question, table.test, factors)
    values = log_counts(counts, factors) if covariates is None else table.without(covariates)
    return Answer(tested.log2_fold_change, tested.pvalue, tested.padj, values)


def _test_logs(table: Table, values: np.ndarray) -> Answer:
    """A t test with variances moderated along a trend, as in limma."""
    solve, space, free = estimator(table.model)[:, 1], basis(table.model), np.subtract(*table.model.shape)
    variance, prior_df = moderate(squares(residuals(values, space)), free * table.used, values.mean(axis=1))
    effect = values @ solve
    pvalue = 2 * special.stdtr(min(free + prior_df, 1e6), -np.abs(effect) / np.sqrt(variance * (solve @ solve)))
    pvalue[~table.used] = np.nan
    return Answer(effect, pvalue, benjamini_hochberg(pvalue), values)


def _combat(table: Table, variant: Variant) -> Answer:
    fit = fit_combat(table.logs, table.layout.batch, table.groups, variant)
    return _test_logs(table, remove_combat(table.logs, fit, table.layout.batch, table.groups))


def _svaseq(table: Table, rng: np.random.Generator) -> Answer:
    values, model = centred(table.logs[table.used]), table.model
    count = min(count_factors(values, model, rng), default_cap(np.subtract(*model.shape)))
    return _test_counts(table, reweighted(values, model, model[:, :1], count)[0] if count else None)


def _ruvs(table: Table, _: np.random.Generator) -> Answer:
    factors = ruv.from_replicates(centred(table.logs), table.layout.group, table.controls, table.factors)
    return _test_counts(table, factors)


def _ruvr(table: Table, _: np.random.Generator) -> Answer:
    left = deviance_residuals(table.counts[table.used], table.model, depths(table.counts, []), threads=1)
    return _test_counts(table, ruv.from_controls(left, table.factors))


METHODS: dict[str, Callable[[Table, np.random.Generator], Answer]] = {
    CLEAN: lambda table, _: _test_counts(table, None, table.clean),
    IGNORE: lambda table, _: _test_counts(table),
    DESIGN: lambda table, _: _test_counts(table, table.batches),
    f"{DESIGN} (Wald)": lambda table, _: _test_counts(replace(table, test="wald"), table.batches),
    "combat-seq": lambda table, _: _test_counts(
        table, None, combat_seq(table.counts, table.layout.batch, table.groups)[0]
    ),
    "combat": lambda table, _: _combat(table, Variant()),
    "combat non-parametric": lambda table, _: _combat(table, Variant(parametric=False)),
    "combat mean only": lambda table, _: _combat(table, Variant(mean_only=True)),
    "linear": lambda table, _: _test_logs(table, table.without(table.batches)),
    "svaseq": _svaseq,
    "ruvg": lambda table, _: _test_counts(table, ruv.from_controls(table.logs[table.controls], table.factors)),
    "ruvs": _ruvs,
    "ruvr": _ruvr,
}
