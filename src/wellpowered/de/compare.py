"""Check a question about a fit, and answer it as a table."""

import math
from typing import Any

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, check_number, listing
from wellpowered.core.results import with_checks
from wellpowered.core.threads import resolve_threads, serial_blas
from wellpowered.data.contrasts import Comparison, Levels, resolve
from wellpowered.data.design import Design, build_design
from wellpowered.de.cautions import (
    judge_factors_along,
    judge_hidden,
    judge_replicates,
    judge_test,
    notes_on_filter,
    notes_on_shift,
)
from wellpowered.de.engines.calibrated.shrinkage import shrink_estimates
from wellpowered.de.engines.calibrated.testing import test_contrast
from wellpowered.de.engines.tested import ALTERNATIVES, DEFAULT, TESTS, Question, Tested
from wellpowered.de.result import Fit, check_fit
from wellpowered.stats.least_squares import outside

HYPOTHESES = {
    "greaterAbs": "|log2 fold change| > {:g}",
    "greaterAbs2014": "|log2 fold change| > {:g}",
    "lessAbs": "|log2 fold change| < {:g}",
    "greater": "log2 fold change > {:g}",
    "less": "log2 fold change < {:g}",
}


@serial_blas()
def test(
    fit: Fit,
    contrast: Comparison | None = None,
    *,
    within: Levels = None,
    versus: Levels = None,
    test: str | None = None,
    reduced: str | None = None,
    lfc_threshold: float = 0.0,
    alternative: str = "greaterAbs",
    alpha: float = 0.1,
    cooks_cutoff: float | bool = True,
    independent_filtering: bool = True,
    shrink: bool = False,
    threads: int | None = None,
) -> pd.DataFrame:
    """A row a gene: baseMean, log2FoldChange, lfcSE, stat, pvalue, padj, dispersion, status.

    The default test adds lower and upper, the 95% interval of the fold change. Symbols come last, as gene_name.
    The table's `attrs` record the comparison in words, its weights on the coefficients, and the options.

    Parameters
    ----------
    contrast
        (factor, level, level to compare with); the name of a slope, a coefficient or a factor with two
        levels; or weights on the coefficients, as a vector or by name. Default: the last coefficient.
    within
        The levels of interacting variables at which to compare, as in {"genotype": "mutant"}.
    versus
        Other such levels. The effect there is subtracted, which tests whether the effect differs.
    test
        "calibrated", the default; DESeq2's "wald" or "lrt" (likelihood ratio); or edgeR's "ql" (quasi-likelihood F).
    reduced
        A design nested in the fitted one, to test all that it lacks. The contrast then only gives the fold change.
    lfc_threshold, alternative
        Tests of |log2 fold change| above ("greaterAbs") or below ("lessAbs") the threshold, of a
        log2 fold change above it ("greater"), or of one below minus it ("less").
        "greaterAbs2014" is DESeq2's older rule.
    alpha
        The false discovery rate of summaries and plots, at which DESeq2's tests filter for the most calls.
    independent_filtering
        Favour the genes that can be called: by weights in the default test, and by a filter in the others.
        False gives Benjamini and Hochberg's plain method.
    cooks_cutoff
        The Cook's distance over which a gene gets no p-value. False turns it off. True is the 99% point of F
        for DESeq2's tests, and none for the others.
    shrink
        Give log2FoldChange and lfcSE under a heavy-tailed prior, and the unshrunk change as lfcMLE.
    """
    check_fit(fit)
    threads = resolve_threads(threads)
    test = DEFAULT if test is None else str(test).lower()
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    lfc_threshold = check_number("lfc_threshold", lfc_threshold, 0)
    hypothesis = _hypothesis(test, reduced, lfc_threshold, alternative)
    if isinstance(cooks_cutoff, bool):
        cutoff = None if cooks_cutoff else math.inf
    else:
        cutoff = math.inf if cooks_cutoff == math.inf else check_number("cooks_cutoff", cooks_cutoff, 0)
    smaller = None if reduced is None else nested_design(fit.design, fit.samples, reduced)
    if contrast is None and smaller is not None:
        contrast = last_dropped(fit.design, smaller)
    compared = resolve(fit.design, contrast, within, versus)
    if test in ("lrt", "ql") and len(fit.design.names) == 1:
        raise WellpoweredError(f"The design {fit.design.formula!r} has nothing to leave out. Add a term to test.")
    question = Question(
        weights=np.append(compared.weights, np.zeros(0 if fit.hidden is None else fit.hidden.shape[1])),
        reduced=None if smaller is None else fit.with_hidden(smaller.matrix),
        groups=compared.groups,
        lfc_threshold=lfc_threshold,
        alternative=alternative,
        alpha=alpha,
        independent_filtering=independent_filtering,
        may_recentre=fit.may_recentre,
    )
    tested = _answer(fit, question, test, cutoff, threads)
    columns = {
        "baseMean": tested.base_mean,
        "log2FoldChange": tested.log2_fold_change,
        "lfcSE": tested.standard_error,
        "stat": tested.stat,
        "pvalue": tested.pvalue,
        "padj": tested.padj,
        "dispersion": tested.dispersion,
        "status": tested.status(),
    }
    if tested.interval is not None:
        columns["lower"], columns["upper"] = tested.interval
    scale = None
    if shrink:
        effect, error, scale = _shrunken(fit, question, test, tested, threads)
        columns |= {"log2FoldChange": effect, "lfcSE": error, "lfcMLE": tested.log2_fold_change}
    if fit.symbols is not None:
        columns["gene_name"] = fit.symbols
    table = pd.DataFrame(columns, fit.gene_names)
    table.attrs = {
        "design": fit.design.formula,
        "comparison": compared.text,
        "levels": compared.levels and list(compared.levels),
        "weights": compared.by_name(fit.design),
        "test": test,
        "reduced": reduced,
        "hypothesis": hypothesis,
        "lfc_threshold": lfc_threshold,
        "alternative": alternative,
        "alpha": alpha,
        "filter_threshold": tested.filter_threshold if independent_filtering else None,
        "prior_scale": scale,
    }
    judged, notes = [check for check in fit.verdicts if check.name != "note"], [*fit.notes, *compared.notes]
    if test == DEFAULT:
        judged += judge_factors_along(fit.hidden, fit.design.matrix, compared.weights)
        judged += judge_replicates(fit.residual_df)
    else:
        unstable_calls = np.count_nonzero(fit.model.is_unstable & (tested.padj < alpha))
        judged += [*fit.judge_model(), *judge_test(test, int(unstable_calls), fit.residual_df)]
        judged += judge_hidden(test, fit.hidden)
        notes += [note for note in fit.notes_on_model() if note not in notes]
    return with_checks(table, judged, [*notes, *notes_on_filter(table), *notes_on_shift(tested.shift)])


def _answer(fit: Fit, question: Question, test: str, cooks_cutoff: float | None, threads: int) -> Tested:
    """DESeq2's model is imported only when needed, as it brings Numba."""
    if test != DEFAULT:
        from wellpowered.de.engines.likelihood import test_model

        return test_model(fit.fit_model(threads), question, test, cooks_cutoff, threads)
    excluded = None
    if cooks_cutoff is not None and cooks_cutoff < math.inf:
        from wellpowered.de.engines.deseq2.testing import count_outliers

        excluded = count_outliers(fit.fit_model(threads), cooks_cutoff)
    return test_contrast(
        fit.fit_means(threads),
        question,
        subjects=fit.design.subjects,
        excluded=excluded,
        hidden=0 if fit.hidden is None else fit.hidden.shape[1],
        threads=threads,
    )


def _shrunken(
    fit: Fit, question: Question, test: str, tested: Tested, threads: int
) -> tuple[np.ndarray, np.ndarray, float]:
    if test == DEFAULT:
        return shrink_estimates(tested)
    from wellpowered.de.engines.deseq2.shrinkage import shrink_contrast

    return shrink_contrast(fit.model, question.weights, tested, threads)


def shrink(fit: Fit, contrast: Comparison | None = None, **options: Any) -> pd.DataFrame:
    """`test` with fold changes shrunk under a heavy-tailed prior. The p-values stay as they are."""
    options["shrink"] = True
    return test(fit, contrast, **options)


def last_dropped(full: Design, reduced: Design) -> str:
    """The last coefficient that the reduced design lacks."""
    return full.names[np.flatnonzero(outside(full.matrix, reduced.matrix))[-1]]


def nested_design(full: Design, samples: pd.DataFrame, formula: str) -> Design:
    """A smaller design, which reads each column as the full one does."""
    design = build_design(samples, formula, **full.reading(samples), allow_random=True)
    if design.subject not in (None, full.subject):
        raise WellpoweredError(
            f"The reduced design {formula!r} has a random term that {full.formula!r} lacks. Take it out."
        )
    if (extra := outside(design.matrix, full.matrix)).any():
        terms = listing(dict.fromkeys(np.array(design.terms, object)[extra]))
        raise WellpoweredError(f"The reduced design {formula!r} is not nested in {full.formula!r}. Take out {terms}.")
    if len(design.names) == len(full.names):
        raise WellpoweredError(f"The reduced design {formula!r} is the same model as the full one. Take a term out.")
    return design


def _hypothesis(test: str, reduced: str | None, lfc_threshold: float, alternative: str) -> str | None:
    """What the test looks for, in words, or None for any change."""
    check_choice("test", test, TESTS)
    check_choice("alternative", alternative, ALTERNATIVES)
    is_plain = lfc_threshold == 0 and alternative == "greaterAbs"
    if test == "wald" and reduced is not None:
        raise WellpoweredError("The Wald test takes no reduced design. Choose the default test, 'lrt' or 'ql'.")
    if (test in ("lrt", "ql") or reduced is not None) and not is_plain:
        raise WellpoweredError(
            "A fold-change threshold or another alternative needs the Wald test or the default, without reduced."
        )
    if alternative == "lessAbs" and lfc_threshold == 0:
        raise WellpoweredError("The alternative 'lessAbs' needs a fold-change threshold above 0.")
    bound = 0.0 - lfc_threshold if alternative == "less" else lfc_threshold
    return None if is_plain else HYPOTHESES[alternative].format(bound)
