"""Reports of the overdispersion check and of simulated counts."""

from typing import TYPE_CHECKING

import pandas as pd

from wellpowered.counts import plots
from wellpowered.counts.simulate import Simulation
from wellpowered.data.tables import TableLike
from wellpowered.report.page import Picture, Report, Section, Table

if TYPE_CHECKING:
    from wellpowered.counts.overdispersion import Overdispersion

THINNING = "Gerard (2020). Data-based RNA-seq simulations by binomial thinning. BMC Bioinformatics 21."
REFERENCES = (
    "Anders and Huber (2010). Differential expression analysis for sequence count data. Genome Biology 11.",
    "Cox and Reid (1987). Parameter orthogonality and approximate conditional inference. JRSS B 49.",
    (
        "Self and Liang (1987). Asymptotic properties of maximum likelihood estimators and likelihood ratio tests under"
        " nonstandard conditions. JASA 82."
    ),
    "Benjamini and Hochberg (1995). Controlling the false discovery rate. JRSS B 57.",
)


def counts(check: "Overdispersion") -> Report:
    """The report of `wp.counts.overdispersion`."""
    band = "A gene inside the band is no evidence against Poisson, however far it is from the line."
    overall = "For poisson, Pearson's statistic per degree of freedom; for zeros, the share of genes at p < 0.05."
    by_gene = "pvalue tests Poisson, and zeros_pvalue the negative binomial."
    genes = check.genes.sort_values("pvalue").drop(columns=["raw_mean", "raw_variance"])
    sections = [
        Section("Variance", [Picture("mean and variance", plots.mean_variance(check), band)]),
        Section("Zeros", [Picture("zeros", plots.zeros(check), "Lines are averages over genes of like mean.")]),
        Section("Tests", [Table(check.overall, overall), Table(genes, by_gene)]),
    ]
    methods = (
        f"Each gene was fitted with the design {check.design} and size factors (Anders and Huber 2010). The Poisson law"
        " was tested by Pearson's statistic, one-sided. Excess zeros were tested by the likelihood ratio of the"
        " zero-inflated to the plain negative binomial, with an adjustment for the fitted means (Cox and Reid 1987),"
        " against an equal mixture of 0 and chi-square (Self and Liang 1987). P-values were adjusted across genes"
        " (Benjamini and Hochberg 1995). Overall, Pearson's statistic was summed over genes, and the genes flagged for"
        " zeros were compared by a sign test with those in negative binomial counts drawn from the fit."
    )
    answer = check.headline().splitlines()
    return Report("Which law do the counts follow?", answer, check.verdicts, sections, methods, REFERENCES)


def counts_simulation(simulation: Simulation, pilot: TableLike | None = None) -> Report:
    """The report of simulated counts. `pilot` is a real table, genes by samples, to set beside them."""
    sections = [
        Section("Truth", [Table(simulation.truth, "What the counts were drawn from.")]),
        Section("Samples", [Table(simulation.samples, "The design.")]),
    ]
    genes_by_samples = len(simulation.truth), len(simulation.samples)
    if isinstance(simulation.data, pd.DataFrame) and simulation.data.shape == genes_by_samples:
        figure = plots.distributions({"Simulated": simulation.data, **({} if pilot is None else {"Pilot": pilot})})
        caption = "Over all samples, so effects of the group and the batch count as dispersion."
        sections.insert(0, Section("The counts", [Picture("distributions", figure, caption)]))
    methods = (
        "Counts were drawn from negative binomial laws, with any zero inflation, and with log2 fold changes of random"
        " sign."
        if "dispersion" in simulation.truth
        else "Known log2 fold changes of random sign were added to real counts by binomial thinning (Gerard 2020)."
    )
    references = [] if "dispersion" in simulation.truth else [THINNING]
    return Report("Simulated counts", [simulation.headline()], simulation.verdicts, sections, methods, references)
