"""Check counts and a design, and fit the model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_number, listing, plural
from wellpowered.core.threads import Progress, resolve_threads, serial_blas
from wellpowered.counts.normalise import SizeFactors, normalise
from wellpowered.counts.size_factors import failed_libraries
from wellpowered.data.counts import check_counts
from wellpowered.data.design import build_design
from wellpowered.data.matrix.containers import AnnDataLike, Container
from wellpowered.data.names import Names
from wellpowered.data.tables import TableLike
from wellpowered.de.cautions import refuse_corrected
from wellpowered.de.engines.calibrated.hidden import hidden_factors
from wellpowered.de.engines.tested import TRENDS
from wellpowered.de.result import Fit

FEWEST_FOR_HIDDEN = 100


@serial_blas()
def fit(
    counts: Container,
    samples: TableLike | None = None,
    design: str = "~ condition",
    *,
    numeric: Iterable[str] | str = (),
    factors: Iterable[str] | str = (),
    reference: Mapping[str, object] | None = None,
    hidden: int | str | None = None,
    size_factors: SizeFactors = "ratio",
    control_genes: Names | None = None,
    lengths: TableLike | None = None,
    trend: str = "parametric",
    prior_variance: float | None = None,
    replace_from: int | None = 7,
    layer: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Check and normalise counts for `wp.de.test`: K_ij has the mean s_j q_ij, and log2 q_ij = x_j beta_i.

    Parameters
    ----------
    counts
        A DataFrame, either way round, or an AnnData with a row a sample.
    samples
        A DataFrame indexed by sample name. Default: the `obs` of an AnnData.
    design
        A formula in the sheet's columns, such as "~ batch + genotype * condition". A term such as (1|patient)
        allows for repeated measures, and spline(time, 3) is a smooth curve.
    numeric, factors
        Columns to take as slopes, or as groups, whatever their values look like.
    reference
        The first level of factors, as in {"condition": "untreated"}.
    hidden
        "auto" or a number: how many unknown factors, such as batches, to estimate from the counts and allow for.
    size_factors
        "ratio", "poscounts", "total", a Series by sample, or a DataFrame with a factor for each gene and sample.
    control_genes
        The genes to estimate size factors from, such as spike-ins.
    lengths
        Mean transcript lengths, labelled like the counts. They become gene-by-sample offsets.
    trend
        Of dispersion with the mean: "parametric", "local" or "mean". This and the next two are for DESeq2's model.
    prior_variance
        Of log dispersions around the trend. Default: estimated.
    replace_from
        Replace outliers in design cells with at least this many samples. None never does.
    layer
        Of an AnnData: a name, "X" or "raw". Default: the first of the layer "counts", X and raw that holds counts.
    """
    threads = resolve_threads(threads)
    check_choice("trend", trend, TRENDS)
    if prior_variance is not None:
        prior_variance = check_number("prior_variance", prior_variance, 1e-6, 1e6)
    if replace_from is not None:
        replace_from = check_count("replace_from", replace_from, low=3)
    if hidden is not None and hidden != "auto":
        hidden = check_count('hidden, unless "auto",', hidden, low=0)
    if samples is None and not isinstance(counts, AnnDataLike):
        raise WellpoweredError("samples is needed: a DataFrame indexed by sample name, with the design's columns.")
    checked = check_counts(counts, samples, layer=layer, threads=threads)
    refuse_corrected(checked.corrected)
    is_failed = failed_libraries(checked.values)
    failed = tuple(map(str, checked.samples[is_failed]))
    if failed:
        if isinstance(size_factors, list | tuple | np.ndarray) and np.shape(size_factors) == is_failed.shape:
            size_factors = np.asarray(size_factors)[~is_failed]
        kept = np.ascontiguousarray(checked.values[:, ~is_failed])
        checked = replace(checked, values=kept, obs=checked.obs[~is_failed], sheet=checked.sheet[~is_failed])
    try:
        layout = build_design(
            checked.sheet, design, numeric=numeric, factors=factors, reference=reference, allow_random=True
        )
    except WellpoweredError as error:
        if not failed:
            raise
        raise WellpoweredError(f"Without {listing(failed)}, left out for having next to no reads: {error}") from error
    values, scales, method, scaling = normalise(
        checked, size_factors, control_genes=control_genes, lengths=lengths, threads=threads
    )
    settings: dict[str, Any] = {"trend": trend, "prior_variance": prior_variance, "replace_from": replace_from}
    settings |= {"size_factors": method, "control_genes": control_genes is not None, "lengths": lengths is not None}
    result = Fit(
        design=layout,
        values=values,
        factors=scales,
        gene_names=checked.genes.rename("gene"),
        samples=checked.sheet,
        settings=settings,
        symbols=None if checked.symbols is None else checked.symbols.to_numpy(object),
        failed=failed,
        notes=(*checked.notes, *layout.notes, *scaling),
    )
    if hidden:
        result = _with_hidden(result, None if hidden == "auto" else int(hidden), threads)
    if progress is not None:
        progress(1, 1)
    return result.warned()


def _with_hidden(result: Fit, count: int | None, threads: int) -> Fit:
    design, means = result.design, result.fit_means(threads)
    if design.subject is not None:
        raise WellpoweredError(
            f"Hidden factors cannot be told from the random term (1|{design.subject}). Leave out one of the two."
        )
    if len(means.genes) < FEWEST_FOR_HIDDEN:
        raise WellpoweredError(f"Hidden factors need at least {FEWEST_FOR_HIDDEN} genes with counts. Leave out hidden.")
    if count is not None and count >= result.residual_df:
        raise WellpoweredError(
            f"The design leaves {plural(result.residual_df, 'degree')} of freedom, too few for"
            f' {plural(count, "hidden factor")}. Ask for fewer, or for "auto".'
        )
    scores, confounded = hidden_factors(means, count)
    table = pd.DataFrame(scores, result.samples.index, [f"hidden{each + 1}" for each in range(scores.shape[1])])
    note = (
        f"Not allowed for: {plural(confounded, 'hidden factor')} that the design's terms follow too closely for chance."
        " That may be their real effect, or a batch that is confounded with them."
    )
    return replace(result, hidden=table, notes=(*result.notes, *[note] * bool(confounded)))
