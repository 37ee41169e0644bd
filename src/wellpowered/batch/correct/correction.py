"""Remove known batch effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from wellpowered.batch.correct.adjustment import Adjustment, adjust, kept_columns
from wellpowered.batch.correct.combat import Variant, fit_combat, remove_combat
from wellpowered.batch.correct.linear import fit_linear, remove_linear
from wellpowered.batch.scale import depths, depths_against, log_counts, typical_sample
from wellpowered.batch.setup import BALANCED_OVERLAP, Columns, Setup, read_setup
from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, check_choice, listing, plural
from wellpowered.core.results import Result
from wellpowered.core.threads import serial_blas
from wellpowered.data.bulk.corrected import mark
from wellpowered.data.counts import Counts, Declared, check_counts
from wellpowered.data.labels import require_name
from wellpowered.data.matrix.containers import AnnDataLike, Container
from wellpowered.data.names import as_list, locate, unique_genes
from wellpowered.data.tables import TableLike

Method = Literal["auto", "combat-seq", "combat", "linear"]
TITLES = {"combat-seq": "ComBat-seq", "combat": "ComBat", "linear": "Linear removal"}
ADVICE = (
    "Use corrected values for plots, clustering and prediction. To test genes, give `de` the raw counts with the batch"
    " in the design, by the likelihood ratio test: corrected values overstate significance where batches are"
    " unbalanced."
)


@dataclass(frozen=True, eq=False, repr=False)
class Correction(Result, kind="batch.Correction"):
    #: In the type, shape and labels of the input. The names of its axes mark it as corrected.
    corrected: pd.DataFrame | AnnDataLike
    #: A row a gene: `status` is "ok", or why the gene was left as it was.
    genes: pd.DataFrame
    samples: pd.DataFrame
    method: str
    #: "counts" or "log".
    scale: str
    batch: list[str]
    covariates: list[str]
    keep: str
    #: What `apply` takes. ComBat-seq has none.
    adjustment: Adjustment | None

    def headline(self) -> str:
        statuses = self.genes["status"].value_counts()
        left = "; ".join(f"{count:,} {status}" for status, count in statuses.items() if status != "ok")
        return (
            f"{TITLES[self.method]} adjusted {statuses.get('ok', 0):,} of {plural(len(self.genes), 'gene')} in"
            f" {plural(len(self.samples), 'sample')} for {listing([*self.batch, *self.covariates])}."
            + (f" Left as they were: {left}." if left else "")
        )

    def judge(self) -> Iterator[Check]:
        setup = read_setup(self.samples, self.batch, self.keep) if self.adjustment is None else self.adjustment.setup
        return _judge(setup if self.method == "linear" else setup.crossed(), self.method)

    def preview(self) -> pd.DataFrame:
        return self.corrected if isinstance(self.corrected, pd.DataFrame) else self.genes


def _judge(setup: Setup, method: str) -> Iterator[Check]:
    for factor in setup.batches:
        if single := [factor.levels[code] for code in np.flatnonzero(np.bincount(factor.codes) == 1)]:
            found = f"Batch {listing(single)} has one sample, whose own variation cannot be told from the batch's."
            extra = " ComBat therefore adjusts means only." if method == "combat" else ""
            yield Check("batch size", "warning", f"{found}{extra} Leave it out, or add samples to its batch.")
    if not setup.protected.size:
        found = "Nothing is protected, so group differences that line up with the batch are removed too."
        yield Check("balance", "warning", f"{found} Name the groups in keep.")
    elif setup.overlap(setup.unwanted) > BALANCED_OVERLAP:
        found = "The groups are unbalanced over the batches, so tests on corrected values overstate significance."
        yield Check("balance", "warning", f"{found} Test the raw counts instead.")
    yield Check("use", "note", ADVICE)


@serial_blas()
def correct(
    counts: Container,
    samples: TableLike | None = None,
    batch: Columns = None,
    keep: str | None = None,
    *,
    method: Method = "auto",
    covariates: Columns = None,
    parametric: bool = True,
    mean_only: bool = False,
    reference: str | None = None,
    scale: Declared = "auto",
    layer: str | None = None,
    threads: int | None = None,
) -> Correction:
    """Remove the effects of the columns `batch`, and protect those of the formula `keep`.

    Parameters
    ----------
    counts
        A DataFrame or an AnnData of counts or of log values; `scale` says which, where it cannot be seen.
    method
        "combat-seq" turns counts into counts, and is the default for them. "combat", the default for log values,
        and "linear" return log values, and take counts as log2(count / size factor + 1).
    covariates
        Columns of numbers, such as hidden factors, that linear removal takes out too.
    parametric, mean_only, reference
        For ComBat: the form of its priors, whether it leaves variances alone, and a batch to leave as it is.
    """
    check_choice("method", method, ("auto", *TITLES))
    numbers = as_list(covariates)
    if not as_list(batch) and not numbers:
        raise WellpoweredError("Name the column of the sample sheet that holds the batch.")
    data = check_counts(counts, samples, layer=layer, scale=None if method == "combat-seq" else scale, threads=threads)
    setup = read_setup(data.sheet, batch, keep, numbers)
    of_combat = not parametric or mean_only or reference is not None
    if method == "auto":
        method = "linear" if numbers else "combat-seq" if data.are_counts and not of_combat else "combat"
    if of_combat and method != "combat":
        raise WellpoweredError(f"Non-parametric priors, mean only and a reference batch are for combat, not {method}.")
    if numbers and method != "linear":
        raise WellpoweredError(f"Only the linear method removes covariates, not {method}.")
    if method == "combat-seq" and scale == "log":
        raise WellpoweredError("combat-seq needs counts. For log values, use combat or linear.")
    names = [factor.name for factor in setup.batches]
    notes = [*data.notes, *setup.notes]
    if data.corrected is not None:
        notes.append(f"The input was already corrected, by {data.corrected}.")
    if method != "linear" and len(names) > 1:
        setup = setup.crossed()
        notes.append(f"Each of the {len(setup.joint.levels)} combinations of {setup.joint.name!r} counts as a batch.")
    setup.refuse_confounding([*names, *numbers])
    if method == "combat-seq":
        return _by_combat_seq(data, setup, names, notes, threads)
    values, typical, adjusted = data.values, None, np.ones(len(data.genes), bool)
    if data.are_counts:
        size_factors = depths(values, notes)
        values, typical = log_counts(values, size_factors), typical_sample(values, size_factors)
        notes.append("The input is counts, so the output is corrected log2(count / size factor + 1).")
    if method == "linear":
        parameters = {"coefficients": fit_linear(values, unwanted := setup.unwanted, setup.protected)}
        values = remove_linear(values, parameters["coefficients"], unwanted)
    else:
        _, codes, levels = setup.joint
        fixed = None if reference is None else levels.index(require_name(reference, levels, "batch"))
        fit = fit_combat(values, codes, setup.protected, Variant(parametric, mean_only, fixed), threads)
        values = remove_combat(values, fit, codes, setup.protected, threads)
        parameters, adjusted = fit._asdict(), fit.adjusted
    genes = _statuses(data, (~adjusted).view(np.int8), ("ok", "constant within a batch"))
    used = [require_name(name, data.sheet.columns, "column") for name in (*names, *numbers)]
    sheet = data.sheet[list(dict.fromkeys([*used, *kept_columns(setup.keep, data.sheet)]))]
    fitted = Adjustment(
        method, genes, sheet, names, numbers, setup.keep, setup.protected, parameters, typical, data.is_whole
    )
    return _by_adjustment(fitted, data, values, genes, notes).warned(_judge(setup, method))


def apply(
    adjustment: Adjustment | Correction,
    counts: Container,
    samples: TableLike | None = None,
    *,
    layer: str | None = None,
    threads: int | None = None,
) -> Correction:
    """Correct other samples of the same batches with a fitted adjustment. No sample's result depends on another's."""
    fitted = as_adjustment(adjustment)
    data = check_counts(counts, samples, layer=layer, scale="log" if fitted.typical is None else None)
    rows = np.arange(len(data.genes))
    if not data.genes.equals(fitted.genes.index):
        rows = locate(list(data.genes), unique_genes(fitted.genes.index)[0])
        if (rows < 0).any():
            raise WellpoweredError(
                f"The adjustment was fitted without the genes {listing(data.genes[rows < 0])}. Drop them."
            )
    notes, values = list(data.notes), data.values
    if fitted.typical is not None:
        values = log_counts(values, depths_against(values, fitted.typical[rows]))
    elif data.is_whole and values.min() >= 0 and values.max() > 1000 and not fitted.whole:
        raise WellpoweredError("The adjustment was fitted on log values, and these are counts. Log them the same way.")
    with serial_blas():
        part = replace(fitted, parameters={name: each[rows] for name, each in fitted.parameters.items()})
        values = adjust(part, values, data.sheet, notes, threads)
    return _by_adjustment(
        fitted, data, values, fitted.genes.iloc[rows].set_axis(data.genes.rename("gene")), notes
    ).warned()


def as_adjustment(given: object) -> Adjustment:
    fitted = given.adjustment if isinstance(given, Correction) else given
    if not isinstance(fitted, Adjustment):
        raise WellpoweredError("apply takes the adjustment that `correct` returns for the combat or linear method.")
    return fitted


def _by_adjustment(
    fit: Adjustment, data: Counts, logs: np.ndarray, genes: pd.DataFrame, notes: list[str]
) -> Correction:
    corrected, keep = _marked(data, logs, fit.method), fit.keep.formula
    return Correction(
        corrected, genes, data.sheet, fit.method, "log", fit.batch, fit.covariates, keep, fit, notes=tuple(notes)
    )


def _by_combat_seq(data: Counts, setup: Setup, batch: list[str], notes: list[str], threads: int | None) -> Correction:
    from wellpowered.batch.correct.combat_seq import STATUSES, combat_seq

    if not data.is_whole:
        notes.append("Fractional counts were rounded.")
    whole = data.values if data.is_whole else np.rint(data.values)
    values, codes = combat_seq(whole, setup.joint.codes, setup.protected, threads)
    corrected, genes = _marked(data, values, "combat-seq"), _statuses(data, codes, STATUSES)
    return Correction(
        corrected, genes, data.sheet, "combat-seq", "counts", batch, [], setup.keep.formula, None, notes=tuple(notes)
    ).warned(_judge(setup, "combat-seq"))


def _statuses(data: Counts, codes: np.ndarray, statuses: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({"status": np.array(statuses, object)[codes]}, index=data.genes.rename("gene"))


def _marked(data: Counts, values: np.ndarray, method: str) -> pd.DataFrame | AnnDataLike:
    corrected = data.like_input(values)
    mark(corrected, method, samples_in_rows=data.samples_in_rows)
    return corrected
