"""What was done, in words for a paper."""

from collections.abc import Sequence

import pandas as pd

from wellpowered.de.engines.tested import DEFAULT, TEST_NAMES
from wellpowered.de.result import Fit

DESEQ2 = (
    "Love, Huber and Anders (2014). Moderated estimation of fold change and dispersion for RNA-seq data with DESeq2."
    " Genome Biology 15."
)
FALSE_DISCOVERIES = "Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57."
QUASI = (
    "Lund, Nettleton, McCarthy and Smyth (2012). Detecting differential expression in RNA-sequence data using"
    " quasi-likelihood with shrunken dispersion estimates. Stat Appl Genet Mol Biol 11."
)
APEGLM = "Zhu, Ibrahim and Love (2019). Heavy-tailed prior distributions for sequence count data. Bioinformatics 35."
MODERATED = (
    "Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression in microarray"
    " experiments. Stat Appl Genet Mol Biol 3."
)
NORMALISATIONS = {
    "ratio": "the median of ratios",
    "poscounts": "the median of ratios among positive counts",
    "total": "the total counts",
    "given": "given size factors",
    "equal": "equal size factors",
}
SETS = (
    " Each gene set was tested for a shared change of its genes, with samples as the replicates, and p-values were"
    " adjusted over the sets of each comparison."
)
SHARES = (
    " The shares of cell types were compared by a moderated test of their log odds, with samples as the replicates."
)
SUMMED = "Raw counts were summed over the cells of each sample and group"


def describe_tests(fit: Fit, tables: Sequence[pd.DataFrame]) -> tuple[str, list[str]]:
    """A paragraph for each way in which tables were tested, and the references."""
    alike: dict[tuple[object, ...], list[pd.DataFrame]] = {}
    for table in tables:
        options = (table.attrs[name] for name in ("test", "reduced", "hypothesis"))
        alike.setdefault((*options, table.attrs["filter_threshold"] is None, "lfcMLE" in table), []).append(table)
    texts, references = zip(*(_describe(fit, each) for each in alike.values()), strict=True)
    return " ".join(texts), list(dict.fromkeys(each for some in references for each in some))


def _describe(fit: Fit, tables: Sequence[pd.DataFrame]) -> tuple[str, list[str]]:
    about, settings = tables[0].attrs, fit.settings
    question = f"of {about['comparison']}" if len(tables) == 1 else f"of each of {len(tables):,} contrasts"
    question = f"against {about['reduced']}" if about["reduced"] else question
    normalised = NORMALISATIONS[settings["size_factors"]] + " of control genes" * settings["control_genes"]
    normalised += ", with transcript lengths as offsets" * settings["lengths"]
    question += f", for {about['hypothesis']}" if about["hypothesis"] else ""
    filtered = " after independent filtering on the mean" * (about["filter_threshold"] is not None)
    design = fit.design.formula + " and hidden factors estimated from the residuals" * (fit.hidden is not None)
    if about["test"] == DEFAULT:
        how = "in a linear mixed model" if fit.design.subject else "with precision weights for genes and samples"
        normalised += ", recentred on the unchanged genes where needed" * fit.may_recentre
        text = (
            f"Counts were normalised by {normalised}, and fitted with the design {design}. Fold changes are those of"
            f" the mean counts. P-values are from a moderated {'F' if about['reduced'] else 't'}-test (Smyth 2004)"
            f" {question}, on log counts with an offset in proportion to the mean, {how}."
        )
        references = [MODERATED, FALSE_DISCOVERIES]
        filtered = filtered and ", with genes weighted by their precision and a stricter bar for short lists"
    else:
        name = TEST_NAMES[about["test"]] + " (Lund et al. 2012)" * (about["test"] == "ql")
        text = (
            f"Counts were modelled as negative binomial with the design {design}, by the method of DESeq2 (Love et al."
            f" 2014). They were normalised by {normalised}. Dispersions were shrunk towards a {fit.model.trend.form}"
            f" trend. P-values are from {name} {question}."
        )
        references = [DESEQ2, FALSE_DISCOVERIES, *[QUASI] * (about["test"] == "ql")]
        filtered = " among the well counted genes" if filtered and about["test"] == "ql" else filtered
    within = " within each contrast" * (len(tables) > 1)
    text += f" They were adjusted{within} by Benjamini and Hochberg's method{filtered}."
    if "lfcMLE" in tables[0]:
        return f"{text} Fold changes were shrunk under a Cauchy prior (Zhu et al. 2019).", [*references, APEGLM]
    return text, references
