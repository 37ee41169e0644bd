"""What could overturn a fit or a test of it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.counts.size_factors import FEW_GENES
from wellpowered.de.engines.calibrated.means import SMALLEST_DISPERSION, fit_means
from wellpowered.de.engines.tested import DEFAULT, TEST_NAMES
from wellpowered.stats.genewise import rows_of
from wellpowered.stats.least_squares import basis, estimator, residuals, squares
from wellpowered.stats.multitest import benjamini_hochberg

FEW_DEGREES_OF_FREEDOM, FEWEST_DEGREES_OF_FREEDOM = 8, 2
#: A sample is very shallow under this share of the median size factor.
SHALLOW = 0.1
GENES_JUDGED = 300
NOTED_SHIFT = 0.05
#: Lenient, as a factor that is missed costs more than a note that was not needed.
FACTOR_LEVEL = 0.2
TEST_RAW_COUNTS = "with the batch in the design, as in '~ batch + condition'; for unknown batches, with hidden='auto'"


def refuse_corrected(corrected: str | None) -> None:
    if corrected:
        raise WellpoweredError(
            f"These counts were batch-corrected ({corrected}). No test can know what the correction used up, so they"
            f" would give false calls. Use the raw counts, {TEST_RAW_COUNTS} (--hidden auto)."
        )


def judge_counts(factors: pd.Series, corrected: str | None) -> Iterator[Check]:
    if corrected:
        message = (
            f"These counts were batch-corrected ({corrected}). The test cannot know what the correction used up, so its"
            f" p-values are too small. Test the raw counts, {TEST_RAW_COUNTS}."
        )
        yield Check("corrected", "warning", message)
    sizes = factors.to_numpy()
    message = f"Size factors run from {sizes.min():.2g} to {sizes.max():.2g}."
    if len(shallow := factors.index[sizes < SHALLOW * np.median(sizes)]):
        message += f" Very shallow: {listing(shallow)}. See whether the answer holds without them."
    yield Check.of("depth", not len(shallow), message)


def judge_failed(names: tuple[str, ...]) -> Iterator[Check]:
    if names:
        message = f"Left out as failed libraries, with next to no reads: {listing(names)}."
        yield Check("libraries", "warning", f"{message} Sequence them again, or take them off the sample sheet.")


def judge_anchor(genes: int, method: str) -> Iterator[Check]:
    """For size factors that were to come from all genes."""
    if genes < FEW_GENES and method != "given":
        done = "All samples were taken to have the same depth" if method == "equal" else "A change in a few shifts all"
        message = (
            f"{plural(genes, 'gene')} cannot anchor size factors. {done}. Name steady genes with control_genes"
            " (--control-genes), or give size_factors (--size-factors)."
        )
        yield Check("size factors", "warning", message)


def judge_variation(counts: np.ndarray, matrix: np.ndarray, factors: np.ndarray, genes: np.ndarray) -> Iterator[Check]:
    """From a few of `genes`, which are those with counts."""
    some = genes[:: -(-len(genes) // GENES_JUDGED)]
    if (
        len(some) > 2
        and (fit_means(counts[some], matrix, rows_of(factors, some)).genewise <= SMALLEST_DISPERSION).all()
    ):
        remedy = "Check that the replicates are biological, not technical or copies of each other."
        yield Check("variation", "warning", f"No gene varies more than Poisson counts do. {remedy}")


def judge_outliers(by_sample: np.ndarray, names: pd.Index, genes: int) -> Check:
    suspects = names[by_sample > max(20, 0.002 * genes, 5 * np.median(by_sample))]
    blame = f" Many are in {listing(suspects)}; look at the quality and the labels." if len(suspects) else ""
    return Check.of("outliers", not len(suspects), f"Outlying counts: {by_sample.sum():,}.{blame}")


def judge_replicates(residual_df: int) -> Iterator[Check]:
    """For the default test."""
    if residual_df <= FEWEST_DEGREES_OF_FREEDOM:
        message = (
            f"With {plural(residual_df, 'residual degree')} of freedom, the replicates can agree by chance in something"
            " that moves many genes, such as growth. It then passes for an effect, and gives many false calls at"
            " once. Confirm the calls in further samples."
        )
        yield Check("replicates", "note", message)


def judge_test(test: str, unstable_calls: int, residual_df: int) -> Iterator[Check]:
    if unstable_calls:
        message = (
            f"Among the calls, {plural(unstable_calls, 'gene')} with the status 'unstable' rest on a few counts among"
            " zeros. Their fold changes and Wald p-values are DESeq2's, and overstate the evidence. Trust only shrunken"
            " fold changes and the default test for them."
        )
        yield Check("unstable", "warning" if test == "wald" else "note", message)
    if test not in (DEFAULT, "ql") and residual_df < FEW_DEGREES_OF_FREEDOM:
        message = (
            f"With {plural(residual_df, 'residual degree')} of freedom, {TEST_NAMES[test]} tends to make more false"
            " discoveries than it states. The default test makes fewer."
        )
        yield Check("replicates", "note", message)


def judge_hidden(test: str, hidden: pd.DataFrame | None) -> Iterator[Check]:
    """For the tests other than the default."""
    if hidden is not None and not hidden.empty:
        message = (
            f"In {TEST_NAMES[test]}, hidden factors count as known, which gives false calls. Use the default test."
        )
        yield Check("hidden factors", "warning", message)


def judge_factors_along(hidden: pd.DataFrame | None, matrix: np.ndarray, weights: np.ndarray) -> Iterator[Check]:
    """Whether hidden factors themselves differ in the comparison. `matrix` is the design without them."""
    if hidden is None or hidden.empty:
        return
    scores, reader, df = hidden.to_numpy().T, estimator(matrix) @ weights, len(matrix) - matrix.shape[1]
    errors = np.sqrt(squares(residuals(scores, basis(matrix))) / df * (reader @ reader))
    pvalues = 2 * special.stdtr(df, -np.abs(scores @ reader) / errors)
    if len(along := hidden.columns[benjamini_hochberg(pvalues) < FACTOR_LEVEL]):
        message = (
            f"The comparison runs along {listing(along)}. If that is a batch, it is rightly taken out. If it is part of"
            " the response, fold changes are now too small: compare with the result without hidden factors."
        )
        yield Check("hidden factors", "note", message)


def notes_on_filter(table: pd.DataFrame) -> list[str]:
    low, threshold = int(table["pvalue"].count() - table["padj"].count()), table.attrs["filter_threshold"]
    if not low:
        return []
    return [f"No padj is given for {plural(low, 'gene')} with a mean under {float(f'{threshold:.3g}'):,g}."]


def notes_on_shift(shift: float) -> list[str]:
    if abs(shift) < NOTED_SHIFT:
        return []
    more, fewer = ("up", "down") if shift > 0 else ("down", "up")
    return [
        f"More genes go {more} than {fewer}, which biases size factors."
        f" Log2 fold changes were moved by {shift:+.2f}, so that unchanged genes centre on 0."
    ]
