"""What was observed, on the scale of a fit's link, to set beside its effects."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.result import Fit


def well_levels(fit: Fit) -> np.ndarray:
    """The link of each well's mean. The estimate stands in for a mean with no link, as of cells that are all still."""
    family, observed = FAMILIES[fit.family], fit.wells["observed"].to_numpy()
    return family.level(np.where(np.isin(observed, family.ends), fit.wells["estimate"], observed))


def repeat_levels(fit: Fit) -> pd.DataFrame:
    """A row for each treatment on each plate: plate, treatment, and `level`, the mean of its wells' levels."""
    wells = fit.wells[["plate", "treatment"]].assign(level=well_levels(fit))
    return wells.groupby(["plate", "treatment"], sort=False, as_index=False).mean()


def treatment_levels(fit: Fit) -> np.ndarray:
    """The level of each of `fit.treatments` on the mean plate. With few repeats, draws are too wild to average."""
    effects = pd.Series(np.r_[0, fit.effects["mean"]], fit.treatments["treatment"])
    repeats = repeat_levels(fit)
    plates = (repeats["level"] - repeats["treatment"].map(effects)).groupby(repeats["plate"]).mean()
    return plates.mean() + effects.to_numpy()


def uneven_scatter(fit: Fit) -> float:
    """The sd of the log of the wells' scatter that comes of some plates scattering more than others.

    It is the standard error with plates as the units, widened by Student's t for a 90% interval, less the part that
    plates of equal scatter would give.
    """
    plate, plates = fit.wells["plate"].factorize()
    degrees = plate.size - len(plates) - len(fit.effects)
    if len(plates) < 2 or degrees < 1:
        return 0.0
    effects = pd.Series(np.r_[0, fit.effects["mean"]], fit.treatments["treatment"])
    rest, wells = well_levels(fit) - fit.wells["treatment"].map(effects).to_numpy(), np.bincount(plate)
    squares = np.bincount(plate, (rest - (np.bincount(plate, rest) / wells)[plate]) ** 2)
    if not squares.any():
        return 0.0
    variance = np.var(squares / squares.sum() - wells / plate.size, ddof=1) * len(plates) / 4
    return float(np.sqrt(max(variance * (stdtrit(len(plates) - 1, 0.95) / ndtri(0.95)) ** 2 - 1 / (2 * degrees), 0)))
