"""Reports of a fitted cycle and of simulated cells."""

from dataclasses import replace

import pandas as pd

from wellpowered.core.errors import plural
from wellpowered.core.results import verdicts_of
from wellpowered.cycle import plots
from wellpowered.cycle.evidence.test import Test
from wellpowered.cycle.result import Fit
from wellpowered.cycle.scores import score
from wellpowered.cycle.simulate import Simulation
from wellpowered.data.tables import TableLike
from wellpowered.report.page import Picture, Report, Section, Table

CELLCYCLER = "The R package cellcycleR, whose sinusoidal model this is."
REFERENCES = (
    CELLCYCLER,
    "Liu, Rubin and Wu (1998). Parameter expansion to accelerate EM: the PX-EM algorithm. Biometrika 85.",
    (
        "Varadhan and Roland (2008). Simple and globally convergent methods for accelerating the convergence of any EM"
        " algorithm. Scandinavian Journal of Statistics 35."
    ),
    "Besag and Clifford (1991). Sequential Monte Carlo p-values. Biometrika 78.",
)
WHITFIELD = (
    "Whitfield et al. (2002). Identification of genes periodically expressed in the human cell cycle and their"
    " expression in tumors. Molecular Biology of the Cell 13. The built-in reference starts from its peak times."
)
MOST_CELLS = 10_000
SCALES = {"as given": "", "log": "log-transformed and "}


def cycle(
    fit: Fit,
    tested: Test | None = None,
    *,
    truth: Simulation | TableLike | None = None,
    shares: pd.DataFrame | None = None,
) -> Report:
    """The report of a fit, with any results of `wp.cycle.test` and `wp.cycle.shares`, and a simulation's `truth`."""
    results = [fit] if tested is None else [fit, tested]
    answer = [line for result in results for line in result.headline().splitlines()]
    checks = [check for result in results for check in result.verdicts]
    has_nuisance = fit.model.loadings.shape[1] > fit.model.basis.size
    adjusted = " Covariates and nuisance factors are taken out." if has_nuisance else ""
    shown = f" Shown: {len(fit.sample):,} of {len(fit.cells):,} cells." if len(fit.sample) < len(fit.cells) else ""
    resting = (fit.cells["call"] == "G0").to_numpy()
    if resting.any() and not resting[fit.sample_rows].any():
        shown += " Resting cells are left out."
    first = f" These are the first {MOST_CELLS:,}." if len(fit.cells) > MOST_CELLS else ""
    spread = "Where the cells lie, and how closely each is placed. Angles give order, not hours. G0 is left out."
    order = [
        Picture("ring", plots.ring(fit), f"Cells in the plane of the cycle. A hollow ring is a clear cycle.{shown}"),
        Picture(
            "heat map", plots.heatmap(fit), f"Up to 60 of the clearest features, in order of their peaks.{adjusted}"
        ),
        Picture("uncertainty", plots.uncertainty(fit), spread),
    ]
    if truth is not None:
        error = score(fit, truth)["error"]
        order.append(Picture("recovery", plots.recovery(fit, truth), f"The mean error is {error:.2f} radians."))
    curves = (
        f"The clearest features, with the share of their variance that the cycle explains.{adjusted} Cells were"
        " ordered by these values, so even noise would show some curve."
    )
    clearest_first = fit.features.sort_values("variance_explained", ascending=False)
    features: list[Picture | Table] = [
        Picture("curves", plots.curves(fit), curves),
        Picture("phases", plots.phases(fit), "The angle at which each feature peaks; the radius is its amplitude."),
        Table(clearest_first, "Amplitude and sigma are in sds of the feature; phase and peak are in radians."),
    ]
    cells = Table(fit.cells.head(MOST_CELLS).dropna(axis=1, how="all"), f"Angles are in radians.{first}")
    sections = [Section("The order", order), Section("Features", features)]
    if tested is not None:
        shapes = "The shapes that were compared, on whitened principal components."
        stat = "stat is the closed curve's log-likelihood less the rival's. Where it is negative, p is 1."
        if tested.draws:
            shapes = "A line far to the right of the bars shows a cycle: the genes vary together in their known order."
            stat = "stat is how much the genes vary together in their known order."
        picture = Picture("rivals", plots.rivals(tested), shapes)
        sections.append(Section("Is there a cycle?", [picture, Table(tested.rivals, stat)]))
    if shares is not None:
        picture = Picture("shares", plots.shares(shares), f"Up to {plots.MOST_GROUPS} groups, with their sizes.")
        sections.insert(0, Section("Calls by group", [picture, Table(shares, "The share of each call.")]))
    if fit.guide is None:
        sections.append(Section("Convergence", _starts(fit)))
    sections.append(Section("Cells", [cells]))
    references = REFERENCES if fit.guide is None else [WHITFIELD]
    return Report("Cell cycle", answer, checks, sections, _methods(fit, tested), references)


def _starts(fit: Fit) -> list[Picture | Table]:
    runs = fit.runs.assign(below_best=fit.runs["loglik"].max() - fit.runs["loglik"]).round(3)
    return [
        Picture("convergence", plots.convergence(fit), "Blue starts reached the best log-likelihood; red did not."),
        Table(runs, "agreement is the mean cosine between a start's aligned angles and the answer's."),
    ]


def cycle_placement(fit: Fit, cells: pd.DataFrame, summary: str) -> Report:
    """The report of new cells from `wp.cycle.place`."""
    spread = Picture("uncertainty", plots.uncertainty(replace(fit, cells=cells)), "Where they lie, and how closely.")
    table = Table(cells.head(MOST_CELLS), f"Up to {MOST_CELLS:,} cells. Angles are in radians.")
    methods = f"{_methods(fit, None)} New cells were placed with the fitted curves held fixed."
    answer, sections = [summary, fit.orientation], [Section("Cells", [spread, table])]
    references = REFERENCES[:3] if fit.guide is None else [WHITFIELD]
    return Report("New cells on a cycle", answer, verdicts_of(cells), sections, methods, references)


def cycle_simulation(simulation: Simulation) -> Report:
    """The report of simulated cells."""
    parts = [
        Table(simulation.features, "The curves that the values were drawn from."),
        Table(simulation.truth.head(MOST_CELLS), f"The true angles, of up to {MOST_CELLS:,} cells."),
    ]
    methods = "Each feature was drawn as a function of the cell's state, plus a shift for its size and normal noise."
    return Report("Simulated cells", [simulation.headline()], [], [Section("Truth", parts)], methods, [CELLCYCLER])


def _methods(fit: Fit, tested: Test | None) -> str:
    text = _free_methods(fit) if fit.guide is None else _reference_methods(fit)
    if tested is None:
        return text
    if tested.draws:
        return text + (
            " The covariances of the reference's genes, weighted by how close their known peaks are, were compared with"
            " those of random genes of like expression and with a shuffled order; the larger p-value is reported."
        )
    return text + (
        " A closed curve was compared with a Gaussian cloud, four clusters and an open trajectory on the leading"
        " principal components, each by a sequential parametric bootstrap of the likelihood ratio (Besag and"
        " Clifford 1991); the largest p-value is reported."
    )


def _reference_methods(fit: Fit) -> str:
    covariates = "".join(f", the covariate {each['name']}" for each in fit.scaling.covariates)
    layouts = (
        " The cells were taken to come from all phases."
        if fit.guide is None or fit.guide.all_phases
        else " Probabilities were averaged over whether the sample holds all phases or only some, and were lowered"
        " towards those for a sample of one phase as far as the data left that open."
    )
    return (
        f"The counts of {plural(len(fit.features), 'cycle gene')} were taken as negative binomial, with log means set"
        f" by the cell's depth{covariates} and a sine of its angle, or by a state off the ring in which they are low."
        " The curves started from a reference of peak angles and strengths, were held to it by a prior, and were"
        " refined by EM. The likelihood was tempered until two halves of the genes agreed, and intervals were"
        f" widened by how far refining the curves moved the cells.{layouts} A cell's angle is its"
        f" posterior circular mean, and its call is its most probable phase. {fit.orientation}"
    )


def _free_methods(fit: Fit) -> str:
    model, basis = fit.model, fit.model.basis
    if basis.knots:
        curve = f"a periodic cubic spline with {basis.knots} knots"
    else:
        curve = "a sine" if basis.harmonics == 1 else f"a sum of {basis.harmonics} harmonics"
    free = model.factor_loadings.shape[1] - model.sized
    terms = [f"the covariate {each['name']}" for each in fit.scaling.covariates]
    if model.sized:
        terms.append("a normal factor for cell size")
    if free:
        terms.append(plural(free, "normal nuisance factor"))
    scale = SCALES.get(fit.scaling.transform, "size-normalised, log-transformed and ")
    if fit.method == "em":
        how = (
            "The marginal likelihood was maximised by parameter-expanded EM (Liu et al. 1998) with squared"
            " extrapolation (Varadhan and Roland 2008)"
        )
    else:
        how = "Curves were fitted and cells' times drawn in turn, as in cellcycleR"
    text = (
        f"Features were {scale}standardised, and each was modelled as {curve} of the cell's angle plus"
        f" {', '.join([*terms, 'normal noise'])}, with angles uniform on the circle (after cellcycleR). {how}, from"
        f" {len(fit.runs)} starts. A cell's angle is its posterior circular mean given the fitted curves."
        f" {fit.orientation}"
    )
    if fit.resting is not None:
        text += " A separate group of cells with low values and no ring was called G0, and left out of the fit."
    return text
