"""The fitted model of differential expression."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.results import Result, settings_of
from wellpowered.core.threads import Progress, resolve_threads
from wellpowered.data.design import Design
from wellpowered.de import cautions
from wellpowered.de.engines.calibrated.means import Means, fit_means
from wellpowered.de.engines.tested import DEFAULT

if TYPE_CHECKING:
    from wellpowered.de.engines.deseq2.model import Model

__all__ = ["Design", "Fit"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result, kind="de.Fit"):
    """What `wp.de.fit` returns. Give it to `wp.de.test`.

    Each test fits its own model when first asked. `model`, `coefficients`, `genes` and `outliers` are DESeq2's.
    """

    design: Design
    #: Whole counts, genes by samples, and what they are divided by: (samples,) or (genes, samples).
    values: np.ndarray
    factors: np.ndarray
    gene_names: pd.Index
    #: The sample sheet, in the order of the counts.
    samples: pd.DataFrame
    #: How it was fitted: size_factors (the method), trend, prior_variance and replace_from.
    settings: dict[str, Any]
    #: The batch correction that the counts had been through. Only a fit saved by 0.1.0 can have one.
    corrected: str | None = None
    #: Each gene's symbol, if the input had them.
    symbols: np.ndarray | None = None
    #: The hidden factors that the tests allow for: samples by factors. None if none were sought.
    hidden: pd.DataFrame | None = None
    #: The failed libraries that were left out.
    failed: tuple[str, ...] = ()
    #: DESeq2's model as 0.1.0 saved it.
    saved_model: "Model | None" = None

    def with_hidden(self, matrix: np.ndarray) -> np.ndarray:
        """A model matrix with the hidden factors as its last columns."""
        return matrix if self.hidden is None else np.column_stack([matrix, self.hidden])

    def with_symbols(self, symbols: np.ndarray | None) -> "Fit":
        """This fit, with the models that it has fitted, under other symbols."""
        named = replace(self, symbols=symbols)
        vars(named).update({name: vars(self)[name] for name in ("_means", "_model", "verdicts") if name in vars(self)})
        return named

    def fit_means(self, threads: int | None = None, progress: Progress | None = None) -> Means:
        """The default test's model, which is fitted once."""
        if "_means" not in vars(self):
            matrix, threads = self.with_hidden(self.design.matrix), resolve_threads(threads)
            vars(self)["_means"] = fit_means(self.values, matrix, self.factors, threads, progress)
        return vars(self)["_means"]

    def fit_model(self, threads: int | None = None, progress: Progress | None = None) -> "Model":
        """DESeq2's model, which is fitted once."""
        if self.saved_model is not None:
            return self.saved_model
        if self.design.subject is not None:
            raise WellpoweredError(
                f"DESeq2's model and the tests wald, lrt and ql cannot have the random term (1|{self.design.subject})."
                " Use the default test."
            )
        if "_model" not in vars(self):
            from wellpowered.de.engines.deseq2.model import fit_model

            settings = {name: self.settings[name] for name in ("trend", "prior_variance", "replace_from")}
            matrix, threads = self.with_hidden(self.design.matrix), resolve_threads(threads)
            vars(self)["_model"] = fit_model(
                self.values, matrix, self.factors, **settings, threads=threads, progress=progress
            )
        return vars(self)["_model"]

    @property
    def model(self) -> "Model":
        return self.fit_model()

    @property
    def counts(self) -> pd.DataFrame:
        """Genes by samples, with outliers as they were."""
        return pd.DataFrame(self.values.astype(np.int64), self.gene_names, self.samples.index)

    @property
    def size_factors(self) -> pd.Series:
        """With gene-by-sample factors, each sample's geometric mean."""
        factors = self.factors
        by_sample = factors.copy() if factors.ndim == 1 else np.exp(np.log(factors).mean(axis=0))
        return pd.Series(by_sample, self.samples.index, name="size_factor")

    @property
    def coefficients(self) -> pd.DataFrame:
        """Genes by coefficients, on the log2 scale."""
        names = [*self.design.names, *(() if self.hidden is None else self.hidden.columns)]
        return pd.DataFrame(self.model.coefficients / np.log(2), self.gene_names, names)

    @property
    def genes(self) -> pd.DataFrame:
        """A row a gene: baseMean, dispGeneEst, dispFit, dispersion, dispOutlier, maxCooks, replaced."""
        model = self.model
        columns = {
            "baseMean": model.base_mean,
            "dispGeneEst": model.genewise,
            "dispFit": model.trend(np.where(model.base_mean > 0, model.base_mean, np.nan)),
            "dispersion": model.dispersions,
            "dispOutlier": model.is_dispersion_outlier,
            "maxCooks": model.cooks,
            "replaced": np.isin(np.arange(len(model.counts)), model.replaced),
        }
        return pd.DataFrame(columns, self.gene_names)

    def dispersions(self, test: str = DEFAULT) -> pd.DataFrame:
        """The columns of `genes`, from the model of that test. The default's has no outliers or Cook's distances."""
        if test != DEFAULT:
            return self.genes
        means = self.fit_means()
        columns = {
            "baseMean": np.nan_to_num(means.spread(means.base_mean)),
            "dispGeneEst": means.spread(means.genewise),
            "dispFit": means.spread(means.trend),
            "dispersion": means.spread(means.dispersions),
        }
        return pd.DataFrame(columns | {"dispOutlier": False, "maxCooks": np.nan, "replaced": False}, self.gene_names)

    @property
    def may_recentre(self) -> bool:
        """Whether the size factors rest on most genes being unchanged, and not on what the user knows."""
        return self.settings["size_factors"] in ("ratio", "poscounts") and not self.settings["control_genes"]

    @property
    def residual_df(self) -> int:
        return len(self.samples) - self.with_hidden(self.design.matrix).shape[1]

    @property
    def outliers(self) -> np.ndarray:
        """For each sample, the genes in which its count was far off."""
        from wellpowered.de.engines.deseq2.testing import count_outliers

        flagged = self.model.most_influential[count_outliers(self.model)]
        return np.bincount(flagged, minlength=len(self.samples)) + self.model.replaced_by_sample

    def judge(self) -> Iterator[Check]:
        expressed = np.flatnonzero(np.einsum("ij->i", self.values) > 0)
        yield from cautions.judge_failed(self.failed)
        yield from cautions.judge_counts(self.size_factors, self.corrected)
        if not self.settings["control_genes"]:
            yield from cautions.judge_anchor(len(expressed), self.settings["size_factors"])
        yield from cautions.judge_variation(self.values, self.design.matrix, self.factors, expressed)

    def judge_model(self) -> Iterator[Check]:
        """What bears on the tests of DESeq2's model alone."""
        from wellpowered.de.engines.deseq2.outliers import FEWEST_TO_JUDGE, replicates

        if replicates(self.model.matrix).max() >= FEWEST_TO_JUDGE:
            yield cautions.judge_outliers(self.outliers, self.samples.index, len(self.gene_names))
        else:
            yield Check("outliers", "note", "Counts were not screened for outliers, which takes 3 replicates.")

    def notes_on_model(self) -> list[str]:
        model, notes = self.model, list(self.model.notes)
        if len(model.replaced):
            changed = model.replaced_by_sample
            worst = listing(
                self.samples.index[np.argsort(-changed, kind="stable")[: min(3, np.count_nonzero(changed))]]
            )
            notes.append(
                f"Outlying counts were replaced in {plural(len(model.replaced), 'gene')}, most often in {worst}."
            )
        return notes

    def headline(self) -> str:
        hidden = "" if self.hidden is None else f" and {plural(self.hidden.shape[1], 'hidden factor')}"
        fitted = f"Fitted {self.design.formula}{hidden} to {plural(len(self.gene_names), 'gene')}"
        fitted += f" in {plural(len(self.samples), 'sample')}"
        if self.design.subjects is not None:
            subjects = f"{self.design.subjects.max() + 1:,} values of {self.design.subject!r}"
            return f"{fitted}, from {subjects}."
        return f"{fitted}, leaving {plural(self.residual_df, 'degree')} of freedom."

    def preview(self) -> pd.DataFrame:
        return self.dispersions().iloc[:, :4]


def check_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise WellpoweredError(f"This takes the result of wp.de.fit, not {type(fit).__name__}.")


def count_calls(table: pd.DataFrame) -> dict[str, int]:
    changes = table["log2FoldChange"][table["padj"] < table.attrs["alpha"]]
    return {"called": len(changes), "up": int((changes > 0).sum()), "down": int((changes < 0).sum())}


def describe(table: pd.DataFrame) -> str:
    """The answer of a table from `wp.de.test`, in a sentence."""
    about = settings_of(table, "alpha")
    called = table["log2FoldChange"][table["padj"] < about["alpha"]]
    counted = f"{len(called):,} of {plural(int(table['pvalue'].notna().sum()), 'tested gene')}"
    level = f"at a false discovery rate of {100 * about['alpha']:g}%"
    if about["reduced"]:
        return f"{counted} need {about['design']} rather than {about['reduced']} {level}."
    if about["alternative"] == "lessAbs":
        return f"{counted} have {about['hypothesis']} ({about['comparison']}) {level}."
    verb = f"have {about['hypothesis']}" if about["hypothesis"] else "differ"
    return (
        f"{counted} {verb} ({about['comparison']}) {level}: {(called > 0).sum():,} up and {(called < 0).sum():,} down."
    )
