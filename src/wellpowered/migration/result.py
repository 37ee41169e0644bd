"""The fitted migration model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.results import Result
from wellpowered.migration.priors import Priors

if TYPE_CHECKING:
    from xarray import Dataset

SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result, kind="migration.Fit"):
    """What `wp.migration.fit` returns. Effects are natural logs of fold changes against the control."""

    #: A row a treatment: compound, dose, mean, sd, lower, upper, fold_change, ..., pvalue, padj.
    effects: pd.DataFrame
    #: A row a parameter: parameter, level, mean, sd, lower, upper, ess, ess_tail, rhat, mcse.
    parameters: pd.DataFrame
    #: Each treatment's effect on each plate that it is on (delta_tp).
    plate_effects: pd.DataFrame
    #: Each well's observed mean, and its estimated mean speed and shape.
    wells: pd.DataFrame
    #: The cells that were fitted: `well` (a row of `wells`) and `v`, with the index of the input.
    cells: pd.DataFrame
    #: (chain, draw, row of `parameters`).
    parameter_draws: np.ndarray
    #: (chain, every `stride`-th draw, x): delta_tp as in `plate_effects`, then wells' log mu, then log kappa.
    local_draws: np.ndarray
    stride: int
    converged: bool
    control: str
    measure: str
    model: str
    priors: Priors
    level: float
    interval: str

    def draws_of(self, parameter: str) -> np.ndarray:
        """(chain, draw, level) of a name in `parameters`, or of delta_tp, log_mu or log_kappa."""
        groups, wells = len(self.plate_effects), len(self.wells)
        local = {
            "delta_tp": (0, groups),
            "log_mu": (groups, groups + wells),
            "log_kappa": (groups + wells, None),
        }
        if parameter in local:
            return self.local_draws[..., slice(*local[parameter])]
        rows = np.flatnonzero(self.parameters["parameter"] == parameter)
        if not rows.size:
            known = listing([*self.parameters["parameter"].unique(), *local], 12)
            raise WellpoweredError(f"This fit has no parameter {parameter!r}. Choose from {known}.")
        return self.parameter_draws[..., rows[0] : rows[-1] + 1]

    @property
    def draws(self) -> "Dataset":
        """The draws of `parameters` as a Dataset, which both ArviZ 0.x and 1.x take."""
        import xarray as xr

        dimensions = {"alpha_p": "plate", "delta_t": "treatment"}
        chains, length, _ = self.parameter_draws.shape
        posterior = xr.Dataset(coords={"chain": np.arange(chains), "draw": np.arange(length)})
        for name, rows in self.parameters.groupby("parameter", sort=False):
            values = self.draws_of(name).copy()
            if name in dimensions:
                posterior.coords[dimensions[name]] = rows["level"].to_numpy(str)
                posterior[name] = ("chain", "draw", dimensions[name]), values
            else:
                posterior[name] = ("chain", "draw"), values[..., 0]
        return posterior

    def convergence(self) -> str:
        table = self.parameters
        chains, length, _ = self.parameter_draws.shape
        figures = (
            f"largest R-hat {table['rhat'].max():.3f}, smallest ESS {table[['ess', 'ess_tail']].min().min():,.0f}, "
            f"from {plural(chains, 'chain')} of {length:,} draws"
        )
        if self.converged:
            return f"The sampler converged ({figures})."
        return f"The sampler did NOT converge ({figures}). Do not rely on these estimates; ask for more draws."

    def headline(self) -> str:
        called = self.effects["mean"][self.effects["padj"] < SIGNIFICANCE]
        return (
            f"{len(called):,} of {plural(len(self.effects), 'treatment')} differ from {self.control} at a false"
            f" discovery rate of {SIGNIFICANCE:.0%}: {(called < 0).sum():,} lower and {(called > 0).sum():,} higher"
            f" ({plural(len(self.cells), 'cell')} in {plural(len(self.wells), 'well')} on"
            f" {plural(self.wells['plate'].nunique(), 'plate')}).\n{self.convergence()}"
        )

    def preview(self) -> pd.DataFrame:
        return self.effects[["compound", "dose", "mean", "lower", "upper", "fold_change", "padj"]]
