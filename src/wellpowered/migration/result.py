"""The fitted migration model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.results import Result
from wellpowered.migration.posterior.summaries import Interval
from wellpowered.migration.priors import Model, Priors
from wellpowered.migration.repeats.families import FAMILIES, FamilyName
from wellpowered.migration.table.treatments import spoken

if TYPE_CHECKING:
    from xarray import Dataset

SIGNIFICANCE = 0.05
CONFLICT_SDS = 4
ERRATIC_VARIATION = 2.5


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result, kind="migration.Fit"):
    """What `wp.migration.fit` returns. Effects are differences from the control on the scale of `link`."""

    #: A row a treatment: compound, dose, mean, sd, lower, upper, fold_change, ..., pvalue, padj.
    effects: pd.DataFrame
    #: In a factorial design, a row a main effect or interaction: term, level, mean, lower, upper, pvalue, ...
    terms: pd.DataFrame
    #: A row a treatment, the control first: its names, dose_value and dose_unit, and a description of its cells.
    treatments: pd.DataFrame
    #: The level of each of `treatments` in each column of treatments.
    factors: pd.DataFrame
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
    #: The measure's unit, where its header gave one.
    unit: str
    #: The input's column for each role that had one.
    columns: dict[str, str]
    family: FamilyName
    model: Model
    #: True for the default model without priors. Otherwise the fit is Bayesian, under `priors`.
    calibrated: bool
    priors: Priors
    level: float
    interval: Interval

    @property
    def link(self) -> str:
        """The scale of the effects: "log" for the gamma family, "identity" for the normal and "logit" for the beta."""
        return FAMILIES[self.family].link

    @property
    def is_repeated(self) -> bool:
        """Whether any comparison was made on a second plate."""
        if self.calibrated:
            return bool(self.effects["pvalue"].notna().any())
        return len(self.plate_effects) > len(self.plate_names()) + len(self.effects)

    def draws_of(self, parameter: str) -> np.ndarray:
        """(chain, draw, level) of a name in `parameters`, or of delta_tp, log_mu or log_kappa."""
        parts = np.split(self.local_draws, np.cumsum([len(self.plate_effects), len(self.wells)]), axis=-1)
        local = dict(zip(("delta_tp", "log_mu", "log_kappa"), parts, strict=True))
        if parameter in local:
            return local[parameter]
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

    def plate_names(self) -> list[str]:
        return list(self.parameters["level"][self.parameters["parameter"] == "alpha_p"])

    def clearest(self, most: int) -> pd.DataFrame:
        """The rows of `effects` that are furthest from 0 in sds, in their own order."""
        clarity = (self.effects["mean"] / self.effects["sd"].fillna(1)).abs()
        return self.effects.loc[clarity.nlargest(most).index.sort_values()]

    def headline(self) -> str:
        cells, plates = plural(len(self.cells), "cell"), len(self.plate_names())
        control = spoken(self.control)
        if self.calibrated and not self.is_repeated:
            return (
                f"Described {cells} under {control} and {plural(len(self.effects), 'treatment')}. No claim about"
                " a treatment can be made from one experiment."
            )
        wells = f" in {plural(len(self.wells), 'well')}" if "well" in self.columns else ""
        is_plate = self.columns.get("plate", "plate").strip().lower() == "plate"
        repeats = f"on {plural(plates, 'plate')}" if is_plate else f"from {plural(plates, 'repeat')}"
        called = self.effects["mean"][self.effects["padj"] < SIGNIFICANCE]
        verb = "differs" if len(called) == 1 else "differ"
        return (
            f"{len(called):,} of {plural(len(self.effects), 'treatment')} {verb} from {control} at a false"
            f" discovery rate of {SIGNIFICANCE:.0%}: {(called < 0).sum():,} lower and {(called > 0).sum():,} higher"
            f" ({cells}{wells} {repeats})."
        )

    def preview(self) -> pd.DataFrame:
        if self.calibrated and not self.is_repeated:
            return self.treatments[["treatment", "cells", "mean", "sd", "median"]]
        folds = [] if self.link == "identity" else ["fold_change", "fold_lower", "fold_upper"]
        names = ["compound", "dose"] if self.effects["dose"].any() else ["compound"]
        return self.effects[[*names, "mean", "lower", "upper", *folds, "pvalue", "padj"]]

    def judge(self) -> Iterator[Check]:
        chains, length, _ = self.parameter_draws.shape
        run = f"{plural(chains, 'chain')} of {length:,} draws"
        if self.converged:
            yield Check("convergence", "ok", f"The fit converged, in {run}.")
        else:
            remedy = "Do not rely on these estimates; ask for more draws. The table of parameters has the detail."
            yield Check("convergence", "warning", f"The fit did NOT converge in {run}. {remedy}")
        if not self.is_repeated:
            yield Check("replication", "warning", self._unrepeated())
        elif self.calibrated:
            yield from self._variation()
        if not self.calibrated:
            yield from self._prior_conflicts()
        if self.model == "cellmig":
            yield Check("pooling", "note", "Effects are pooled, which pulls a lone strong effect towards the others.")
        elif not self.calibrated:
            message = (
                "The intervals rest on priors, which can outweigh a few repeats. A fit without priors avoids that."
            )
            yield Check("priors", "note", message)

    def _unrepeated(self) -> str:
        cause = "With one plate" if len(self.plate_names()) == 1 else "As no comparison is repeated on a second plate"
        remedy = "Repeat the treatments and the control on more plates."
        if "plate" not in self.columns:
            cause = "The table has no column of repeats, so it is taken as one experiment. Without replicates"
            remedy = "Repeat the experiment, or name its column of repeats with columns= or --column plate=NAME."
        result = "sigma_bio rests on its prior, and the intervals are wide for that reason"
        if self.calibrated:
            result = "cells are not independent repeats, so there is no interval and no p-value"
        return f"{cause}, biological variation cannot be measured: {result}. {remedy}"

    def _variation(self) -> Iterator[Check]:
        if len(self.wells) == len(self.plate_effects):
            message = (
                "With one well for each treatment and repeat, the variation between repeats includes that of wells."
            )
            yield Check("variation", "note", message)
        if len(erratic := self.treatments["treatment"][self.treatments["variation"] > ERRATIC_VARIATION]):
            message = (
                f"{listing(erratic)} varied between repeats far more than the others, and the intervals allow for it."
            )
            yield Check("variation", "note", message)

    def _prior_conflicts(self) -> Iterator[Check]:
        """Where the data lie far outside a normal prior, which then distorts the estimates."""
        table, plates = self.plate_effects, pd.Index(self.plate_names())
        plate, (treatment, names) = plates.get_indexer(table["plate"]), table["treatment"].factorize()
        # The plate-level terms take up what the priors refuse, so they show where the data lie. The control is first.
        means = table["mean"].to_numpy()
        effects = np.bincount(treatment, means) / np.bincount(treatment)
        left_over = np.bincount(plate, means - effects[treatment]) / np.bincount(plate)
        observed = {
            "alpha_p": pd.Series(self.parameters["mean"].to_numpy()[: len(plates)] + left_over + effects[0], plates),
            "kappa_mu": pd.Series({"the wells' shapes": np.log(self.wells["shape"]).mean()}),
        }
        if self.model != "cellmig":
            observed["delta_t"] = pd.Series(effects[1:] - effects[0], names[1:])
        for name, values in observed.items():
            mean, sd = vars(self.priors)[name]
            if len(far := values.index[(values - mean).abs() > CONFLICT_SDS * sd]):
                message = (
                    f"The data for {listing(far)} lie far outside the prior of {name}, which distorts the estimates. "
                    f"Check their units, or widen that prior (priors= or --prior {name}={mean:.3g},{5 * sd:g})."
                )
                yield Check("priors", "warning", message)
