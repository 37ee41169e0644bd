"""Estimate unknown batches as factors that go into a design."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from wellpowered.batch.scale import LOGGED, depths, log_counts
from wellpowered.batch.setup import Setup, read_setup
from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, check_count, check_limit, listing, plural
from wellpowered.core.random import Seed, as_generator
from wellpowered.core.results import Result
from wellpowered.core.threads import serial_blas
from wellpowered.data.counts import Counts, Declared, check_counts
from wellpowered.data.design import design_cells
from wellpowered.data.matrix.containers import Container
from wellpowered.data.matrix.scale import LARGEST_LOG
from wellpowered.data.names import Names, as_list
from wellpowered.data.tables import TableLike
from wellpowered.stats.hidden import ruv
from wellpowered.stats.hidden.surrogates import count_factors, default_cap, reweighted
from wellpowered.stats.least_squares import centred, outside, varies

Genes: TypeAlias = Names | None
MOST_SAMPLES = 10_000
FEWEST_GENES = 10
TITLES = {"sva": "sva", "svaseq": "svaseq", "ruvg": "RUVg", "ruvs": "RUVs", "ruvr": "RUVr"}
#: Factors that explain more than this share of a term of the design compete with it.
MOST_OVERLAP = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Factors(Result, kind="batch.Factors"):
    #: A row a sample and a column a factor.
    factors: pd.DataFrame
    #: The sample sheet with the factors added, and the formula with them added: what `de.fit` takes.
    samples: pd.DataFrame
    design: str
    #: A row a gene: the `weight` that it had in the estimate.
    genes: pd.DataFrame
    method: str
    keep: str

    def headline(self) -> str:
        if self.factors.shape[1] == 0:
            return f"{TITLES[self.method]} found no hidden factor, so the design stays {self.design!r}."
        return (
            f"{TITLES[self.method]} estimated {plural(self.factors.shape[1], 'hidden factor')}. Test with the design"
            f" {self.design!r}."
        )

    def judge(self) -> Iterator[Check]:
        return _judge(read_setup(self.samples, None, self.keep), self.factors.to_numpy())


def _judge(setup: Setup, factors: np.ndarray) -> Iterator[Check]:
    if (overlap := setup.overlap(factors)) > MOST_OVERLAP:
        found = f"The factors explain {overlap:.0%} of a term of {setup.keep.formula!r}, and may take its effect too."
        yield Check("overlap", "warning", f"{found} Use fewer factors, or compare the test without them.")


def sva(
    values: Container,
    samples: TableLike | None,
    design: str,
    *,
    null: str | None = None,
    factors: int | None = None,
    most: int | None = None,
    controls: Genes = None,
    scale: Declared = "auto",
    layer: str | None = None,
    rng: Seed = 0,
    threads: int | None = None,
) -> Factors:
    """Surrogate variables of log values. Counts are normalised and logged first.

    Parameters
    ----------
    design, null
        The full design, and its part that is known but of no interest (by default the intercept).
    factors, most
        How many. By default as many as a permutation test finds, up to `most`: half the residual degrees of
        freedom, and at most 20.
    controls
        Genes known not to differ between the groups, which then alone give the factors (supervised sva).
    """
    problem = _Problem("sva", check_counts(values, samples, layer=layer, scale=scale), design)
    return problem.surrogates(null, problem.count(factors, most, rng, threads), controls, threads)


def svaseq(
    counts: Container,
    samples: TableLike | None,
    design: str,
    *,
    null: str | None = None,
    factors: int | None = None,
    most: int | None = None,
    controls: Genes = None,
    normalise: bool = True,
    layer: str | None = None,
    rng: Seed = 0,
    threads: int | None = None,
) -> Factors:
    """`sva` of log(count / size factor + 1). `normalise=False` leaves the size factors out, as R's svaseq does."""
    problem = _Problem("svaseq", check_counts(counts, samples, layer=layer, scale="counts"), design, normalise)
    return problem.surrogates(null, problem.count(factors, most, rng, threads), controls, threads)


def ruvg(
    counts: Container,
    samples: TableLike | None = None,
    design: str | None = None,
    *,
    controls: Genes,
    factors: int = 1,
    normalise: bool = True,
    scale: Declared = "auto",
    layer: str | None = None,
    threads: int | None = None,
) -> Factors:
    """Factors from `controls`: genes, such as spike-ins, that do not differ between the groups."""
    if controls is None:
        raise WellpoweredError("RUVg needs control genes. Name them, or use svaseq or RUVs.")
    problem = _Problem("ruvg", check_counts(counts, samples, layer=layer, scale=scale), design, normalise)
    return problem.from_controls(problem.choose(controls), problem.check(factors), threads)


def ruvs(
    counts: Container,
    samples: TableLike | None,
    design: str,
    *,
    controls: Genes = None,
    factors: int = 1,
    normalise: bool = True,
    scale: Declared = "auto",
    layer: str | None = None,
    threads: int | None = None,
) -> Factors:
    """Factors from the differences between replicates: samples that are alike in every term of the design."""
    problem = _Problem("ruvs", check_counts(counts, samples, layer=layer, scale=scale), design, normalise)
    rows, group = design_cells(problem.setup.keep.matrix)
    if len(rows) == len(group):
        raise WellpoweredError(
            f"No two samples are alike in {design!r}, and RUVs needs replicates. Use RUVr or svaseq."
        )
    chosen, count = problem.choose(controls), problem.check(factors)
    with serial_blas():
        return problem.result(ruv.from_replicates(problem.values, group, chosen, count, threads), chosen)


def ruvr(
    counts: Container,
    samples: TableLike | None,
    design: str,
    *,
    controls: Genes = None,
    factors: int = 1,
    layer: str | None = None,
    threads: int | None = None,
) -> Factors:
    """Factors from the deviance residuals of the design. They miss any part of a batch that lines up with a group."""
    problem = _Problem("ruvr", check_counts(counts, samples, layer=layer), design)
    chosen, count = problem.choose(controls), problem.check(factors)
    with serial_blas():
        left = deviance_residuals(problem.data.values[problem.used], problem.model, problem.size_factors, threads)
        return problem.result(ruv.from_controls(left[chosen], count, threads), chosen)


def deviance_residuals(counts: np.ndarray, matrix: np.ndarray, factors: np.ndarray, threads: int | None) -> np.ndarray:
    """Of the NB GLM, for genes that have counts."""
    from wellpowered.counts.glm.driver import means, unit_deviance
    from wellpowered.de.engines.deseq2.model import fit_model

    model = fit_model(counts, matrix, factors, replace_from=None, threads=threads)
    fitted = means(model.coefficients, matrix, np.log(factors))
    return np.sign(counts - fitted) * np.sqrt(unit_deviance(counts, fitted, model.dispersions))


class _Problem:
    """Checked input: `values` are the centred logs of the genes that vary."""

    def __init__(self, method: str, data: Counts, design: str | None, normalise: bool = True) -> None:
        self.method, self.data = method, data
        check_limit("Samples", len(self.data.samples), MOST_SAMPLES)
        self.setup = read_setup(self.data.sheet, None, design)
        self.model = self.setup.model
        self.notes, values = [*self.data.notes, *self.setup.notes], self.data.values
        self.used, self.size_factors = varies(values), np.ones(values.shape[1])
        if self.used.sum() < FEWEST_GENES:
            raise WellpoweredError(f"Only {self.used.sum()} genes vary. Hidden factors need at least {FEWEST_GENES}.")
        if self.data.are_counts:
            if not self.data.is_whole and values.max() < LARGEST_LOG:
                raise WellpoweredError(f"{method} needs counts, and these values look logged. Use sva.")
            if normalise:
                self.size_factors = depths(values, self.notes)
            self.notes += [LOGGED] * (method == "sva")
        self.rows = np.flatnonzero(self.used)
        self.free = self.model.shape[0] - self.model.shape[1]
        if self.free < 2:
            raise WellpoweredError(f"{self.setup.keep.formula!r} leaves too few replicates for a hidden factor.")

    @cached_property
    def values(self) -> np.ndarray:
        return self._centred_logs(slice(None) if self.used.all() else self.rows)

    def _centred_logs(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.data.values[rows]
        return centred(log_counts(values, self.size_factors) if self.data.are_counts else values)

    def check(self, factors: int) -> int:
        if (count := check_count("factors", factors)) > (most := min(self.free - 1, len(self.rows))):
            raise WellpoweredError(f"{count} factors would leave no replicates to test with. Ask for at most {most}.")
        return count

    def choose(self, controls: Genes) -> np.ndarray:
        """Which of the genes that vary are controls."""
        if controls is None:
            return np.ones(len(self.rows), bool)
        genes = self.data.genes.astype(str)
        if isinstance(controls, pd.Series) and controls.dtype == bool:
            controls = controls.index[controls.to_numpy()]
        given = np.array(as_list(controls))
        names = genes[given] if given.dtype == bool and len(given) == len(genes) else pd.Index(given.astype(str))
        is_named = genes.isin(names)
        chosen = is_named[self.used]
        if not chosen.any():
            raise WellpoweredError(
                f"None of the controls ({listing(names, 3)}) is a gene that varies. The genes are called"
                f" {listing(genes, 3)}."
            )
        if len(absent := names.difference(genes[is_named])):
            self.notes.append(f"Controls that are not among the genes: {listing(absent, 5)}.")
        return chosen

    def from_controls(self, chosen: np.ndarray, count: int, threads: int | None) -> Factors:
        with serial_blas():
            return self.result(ruv.from_controls(self._centred_logs(self.rows[chosen]), count, threads), chosen)

    def count(self, factors: int | None, most: int | None, rng: Seed, threads: int | None) -> int:
        if factors is not None:
            return self.check(factors)
        cap = default_cap(self.free) if most is None else min(check_count("most", most), self.free - 1)
        with serial_blas():
            found = count_factors(self.values, self.model, as_generator(rng), threads)
        if found > cap:
            self.notes.append(f"The permutation test found {found} factors, and they were capped at {cap}.")
        return min(found, cap)

    def surrogates(self, null: str | None, count: int, controls: Genes, threads: int | None) -> Factors:
        nuisance = read_setup(self.data.sheet, None, null).model
        if outside(nuisance, self.model).any():
            raise WellpoweredError(f"The null design {null!r} has terms that the design lacks. Add them to the design.")
        if count == 0:
            return self.result(np.empty((len(nuisance), 0)), np.zeros(len(self.rows)))
        if controls is not None:
            return self.from_controls(self.choose(controls), count, threads)
        with serial_blas():
            return self.result(*reweighted(self.values, self.model, nuisance, count, threads))

    def result(self, factors: np.ndarray, weights: np.ndarray) -> Factors:
        sheet, keep = self.data.sheet, self.setup.keep.formula
        prefix = "SV" if self.method.startswith("sva") else "W"
        taken, numbers = {str(column).casefold() for column in sheet}, range(1, factors.shape[1] + 1)
        while any(f"{prefix}{number}".casefold() in taken for number in numbers):
            prefix += "_"
        table = pd.DataFrame(factors, sheet.index, [f"{prefix}{number}" for number in numbers])
        weight = np.zeros(len(self.used))
        weight[self.used] = weights
        terms = keep.strip().removeprefix("~").strip()
        design = "~ " + (" + ".join([*table.columns, *([] if terms == "1" else [terms])]) or "1")
        genes = pd.DataFrame({"weight": weight}, index=self.data.genes.rename("gene"))
        found = Factors(table, sheet.join(table), design, genes, self.method, keep, notes=tuple(self.notes))
        return found.warned(_judge(self.setup, factors))
