"""The fitted cycle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, plural
from wellpowered.core.results import Result
from wellpowered.cycle.em.model import Model
from wellpowered.cycle.features.resting import Resting
from wellpowered.cycle.features.scaling import LESS_VARIABLE, Scaling
from wellpowered.cycle.guided.guide import Guide
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.names import match_cells

SAME_ORDER = 0.95  # in `runs.agreement`
SAMPLE_CELLS, SAMPLE_FEATURES = 3000, 60
BY_REFERENCE = "by reference"  # in `scaling.transform`
REMEDY = (
    "For a growing culture that was neither sorted nor arrested, give all_phases=True (--all-phases). Place sorted or"
    " arrested cells on the fit of such a sample."
)
#: The cells are said to come from all phases if that has this probability, and one phase has at most this weight.
SURE, LITTLE_CAUTION = 0.9, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result, kind="cycle.Fit"):
    """What `wp.cycle.fit` returns. Angles are in radians, and amplitudes and sigmas in sds of the feature."""

    #: A row a cell, in input order: angle, confidence, sd, lower, upper, half_width, call, ...
    cells: pd.DataFrame
    #: A row a feature: amplitude, phase, sigma, peak, variance_explained, ...
    features: pd.DataFrame
    #: A row a start: loglik, iterations, converged, at_best, agreement.
    runs: pd.DataFrame
    #: start, iteration, loglik.
    traces: pd.DataFrame
    #: start, feature, amplitude, phase, sigma, aligned with the answer.
    run_features: pd.DataFrame
    #: The nuisance terms that were tried: size, factors, loglik, bic.
    trials: pd.DataFrame
    #: For plots: some cells' standardised values of the clearest features, less covariates and nuisance.
    sample: pd.DataFrame
    #: The rows of `cells` that `sample` holds.
    sample_rows: np.ndarray
    #: The marginal log-likelihood of the standardised values; by reference, of the counts of the fitted cells.
    loglik: float
    converged: bool
    model: Model
    scaling: Scaling
    #: The angles at which G1, S and G2M begin, if a reference or anchors placed them.
    arcs: np.ndarray | None
    #: How the origin and direction were fixed.
    orientation: str
    method: str
    level: float
    #: The model of counts, if the fit was by reference. `model` then restates its curves in sds.
    guide: Guide | None = None
    #: What tells resting cells from the others, if a fit without a reference found some.
    resting: Resting | None = None

    @property
    def stable(self) -> bool:
        """Whether the answer converged, and another start found the same order."""
        return self.converged and (self.runs["agreement"] >= SAME_ORDER).sum() >= min(2, len(self.runs))

    def curves(self, angles: np.ndarray) -> pd.DataFrame:
        """Each fitted feature's curve at these angles, in sds."""
        angles = np.atleast_1d(np.asarray(angles, np.float64))
        return pd.DataFrame(self.model.curves(angles), pd.Index(angles, name="angle"), self.scaling.features)

    def annotate(self, obs: pd.DataFrame) -> pd.DataFrame:
        """A copy of a table of cells, with `cycle_angle` and `cycle_call`: `adata.obs = fit.annotate(adata.obs)`."""
        if not isinstance(obs, pd.DataFrame):
            raise WellpoweredError("Give the table of cells: adata.obs = fit.annotate(adata.obs).")
        cells = self.cells[["angle", "call"]]
        if not obs.index.equals(cells.index):
            cells = cells.reset_index(drop=True).reindex(match_cells(obs.index, cells.index, "the fit"))
        return obs.assign(cycle_angle=cells["angle"].to_numpy(), cycle_call=cells["call"].array)

    def judge(self) -> Iterator[Check]:
        yield from self._judge_starts() if self.guide is None else self._judge_reference(self.guide)
        yield Check("angles", "note", "Any data get angles. Only the cycle test says whether there is a cycle at all.")

    def _judge_reference(self, guide: Guide) -> Iterator[Check]:
        text = "converged." if self.converged else "did NOT converge. Fit one cell type or batch at a time."
        yield Check.of("convergence", self.converged, f"The fit started from the reference, and {text}")
        calls = self.cells["call"]
        # A sample at rest has no phases to get wrong.
        if (calls == "G0").mean() <= 0.5 or calls.isin(["S", "G2M"]).mean() > 0.01:
            yield self._judge_phases(guide)
        if guide.anchored:
            yield Check("resting", "ok", "Steady genes show how high the cycle's genes are in a cell that cycles.")
        else:
            text = (
                "Too few of the reference's steady genes are here to show how high the cycle's genes should be. If"
                " all these cells rest, they still get phases. Give all genes, with a reference that has baselines."
            )
            yield Check("resting", "warning", text)

    @staticmethod
    def _judge_phases(guide: Guide) -> Check:
        even, caution = guide.layouts.even, guide.layouts.cautions.sum()
        if guide.all_phases:
            return Check("phases", "ok", "The cells were taken to come from all phases, as you said.")
        if guide.probes:
            text = (
                "These values seem to come from a panel of probes, which cannot show whether the cells come from all"
                " phases. The calls are best guesses, and their probabilities are low enough to hold either way."
            )
            return Check("phases", "warning", f"{text} {REMEDY}")
        if even < 0.5:
            text = (
                "These cells seem to lack some phases. Only the reference says which they have, and its levels vary"
                " between cell types. The probabilities allow for that, so more cells are undetermined."
            )
            return Check("phases", "warning", f"{text} {REMEDY}")
        if even < SURE or caution > LITTLE_CAUTION:
            text = (
                f"These cells probably come from all phases ({even:.0%}). Their probabilities are lower for the doubt."
            )
            return Check("phases", "note", f"{text} {REMEDY}")
        return Check("phases", "ok", "The cells fill a ring, as those from all phases do.")

    def _judge_starts(self) -> Iterator[Check]:
        runs = self.runs
        text = (
            f"{runs['at_best'].sum():,} of {plural(len(runs), 'start')} reached the best log-likelihood"
            f" ({self.loglik:,.2f}), and {(runs['agreement'] >= SAME_ORDER).sum():,} gave nearly its order."
        )
        if self.method == "stochastic":
            text += ' The stochastic method does not converge; its answer depends on the seed. Use method="em".'
        elif not self.converged:
            text += " The best did NOT converge; allow more iterations."
        elif not self.stable:
            text += " No other start confirms it; ask for more starts."
        yield Check.of("convergence", self.stable, text)
        if (self.features["status"] == LESS_VARIABLE).any():
            text = "The strongest ring among the most variable features need not be the cell cycle."
            yield Check("features", "warning", f"{text} A list of cycle genes as `columns` is safer.")

    def headline(self) -> str:
        calls = self.cells["call"].value_counts(sort=False)
        has_calls = self.arcs is not None or self.resting is not None
        counted = ", ".join(f"{n:,} {name} ({n / len(self.cells):.1%})" for name, n in calls.items())
        called = f" Calls: {counted}." if has_calls else ""
        if self.guide is not None:
            widths = self.cells["half_width"].iloc[self.sample_rows]
            return (
                f"Placed {plural(int(self.cells['angle'].count()), 'cell')} by"
                f" {plural(len(self.features), 'gene')} of the reference.{called} A typical cycling cell is placed to"
                f" within {widths.median():.2f} radians ({100 * self.level:g}% interval).\n{self.orientation}"
            )
        return (
            f"Ordered {plural(int(self.cells['angle'].count()), 'cell')} on a circle by"
            f" {plural(len(self.scaling.features), 'feature')}, of whose variance it explains"
            f" {self.features['variance_explained'].mean():.0%}. A typical cell is placed to within"
            f" {self.cells['half_width'].median():.2f} radians ({100 * self.level:g}% interval).{called}\n"
            f"{self.orientation}"
        )

    def preview(self) -> pd.DataFrame:
        return self.features.nlargest(10, "variance_explained").iloc[:, :5]


def name_features(features: pd.DataFrame, table: Labelled) -> pd.DataFrame:
    """With each gene's symbol beside its id, if the data have symbols."""
    if table.symbols is not None:
        features.insert(0, "gene_name", table.symbols.reindex(features.index).to_numpy())
    return features


def check_fit(fit: object, what: str = "The first argument") -> Fit:
    if not isinstance(fit, Fit):
        kind = fit.kind if isinstance(fit, Result) else type(fit).__name__
        raise WellpoweredError(f"{what} must be a result of wp.cycle.fit, not {kind}.")
    return fit
