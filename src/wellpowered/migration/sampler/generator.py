"""The model run forwards, on arrays: parameters, then wells, then cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_limit, check_number
from wellpowered.migration.posterior.levels import uneven_scatter
from wellpowered.migration.priors import Model, Priors
from wellpowered.migration.repeats.families import FAMILIES, FamilyName
from wellpowered.migration.result import Fit
from wellpowered.migration.sampler.wells import Layout
from wellpowered.migration.screen import MOST_PLATES, MOST_WELLS

MOST_CELLS = 50_000_000
#: Where nothing else is said, plates and shapes are drawn from these, and the two scales are fixed.
TYPICAL = Priors(alpha_p=(1.7, 0.1), kappa_mu=(1.7, 0.1), kappa_sigma=0.1)
TYPICAL_BY_FAMILY = {
    "gamma": TYPICAL,
    "normal": Priors(alpha_p=(0.1, 0.1), kappa_mu=(1.7, 0.1), kappa_sigma=0.1),
    "beta": Priors(alpha_p=(0.0, 0.1), kappa_mu=(2.5, 0.1), kappa_sigma=0.1),
}
#: A pilot of two repeats has draws of any size. Those of logs are held to what can be simulated.
PILOT_LIMITS = {"alpha_p": 5.0, "delta_t": 20.0, "sigma_bio": 10.0, "sigma_tech": 10.0, "kappa_mu": 5.0}
TYPICAL_SCALES = {"sigma_bio": 0.1, "sigma_tech": 0.05}


@dataclass(frozen=True)
class Pilot:
    """The draws of a fit that a new experiment depends on; small enough to send to workers."""

    draws: dict[str, np.ndarray]  # (draw, level) by parameter
    treatments: list[str]
    family: FamilyName = "gamma"
    is_repeated: bool = True
    measure: str = "v"
    #: The means of 1 / wells and of 1 / cells, over its treatments on its plates.
    noise_weights: tuple[float, float] = (0.0, 0.0)
    #: The doubt about the log of its scatter that comes of some plates scattering more than others.
    unevenness: float = 0.0

    @staticmethod
    def of(fit: object) -> "Pilot":
        if not isinstance(fit, Fit):
            raise WellpoweredError(f"The pilot must be a migration fit, not {type(fit).__name__}.")
        thinned = fit.parameter_draws[:, :: fit.stride].reshape(-1, len(fit.parameters))
        draws = {
            name: thinned[:, rows] for name, rows in fit.parameters.groupby("parameter", sort=False).indices.items()
        }
        draws.setdefault("sigma_tech", np.zeros_like(draws["sigma_bio"]))  # With single wells, sigma_bio holds both.
        if fit.calibrated and fit.link != "identity":
            for name, limit in PILOT_LIMITS.items():
                centre = np.median(draws[name], axis=0)
                draws[name] = np.clip(draws[name], centre - limit, centre + limit)
        sizes = fit.wells.groupby(["plate", "treatment"])["cells"].agg(["size", "sum"])
        per_well, per_cell = (1 / sizes).mean().tolist()
        treatments, weights = list(fit.effects["treatment"]), (per_well, per_cell)
        return Pilot(draws, treatments, fit.family, fit.is_repeated, fit.measure, weights, uneven_scatter(fit))


@dataclass(frozen=True)
class Draw:
    layout: Layout
    cells: int
    parameters: dict[str, np.ndarray]
    speed: np.ndarray  # well after well


@dataclass(frozen=True)
class Generator:
    """A design, and where its parameters come from: stated values, else the pilot, else the priors."""

    plates: int
    wells: int
    cells: int
    control_wells: int | None = None
    effects: Sequence[float] | None = None
    treatments: int | None = None
    sigma_bio: float | None = None
    sigma_tech: float | None = None
    model: Model = "default"
    priors: Priors | None = None
    pilot: Pilot | None = None
    beside_pilot: bool = False  # The pilot's treatments follow the stated effects, which otherwise replace them.
    family: FamilyName = "gamma"

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        if self.priors is not None and self.pilot is not None:
            raise WellpoweredError("Simulate from priors or from a pilot, not both.")
        if (self.effects is None) == (self.treatments is None) and not (self.pilot and self.effects is None):
            raise WellpoweredError("Give either effects, or the number of treatments whose effects are to be drawn.")
        if self.pilot is not None and self.treatments is not None:
            raise WellpoweredError("A pilot brings its own treatments. Leave treatments out, or give effects.")
        is_log = self.family != "normal"  # A difference has the measure's unit, and so any size.
        most_effect, most_scale = (20, 10) if is_log else (1e12, 1e12)
        if self.effects is not None:
            if np.ndim(self.effects) != 1 or len(self.effects) == 0:
                raise WellpoweredError("effects must be a list of one or more log fold changes, such as [-0.3, 0.2].")
            for effect in self.effects:
                check_number(
                    "An effect" + " (a natural log of a fold change)" * is_log, effect, -most_effect, most_effect
                )
        for name, scale in self.stated_scales.items():
            check_number(name, scale, 0, most_scale)
        wells = check_count("plates", self.plates, high=MOST_PLATES) * self.wells_per_plate
        check_limit("Simulated wells", wells, MOST_WELLS)
        check_limit("Simulated cells", wells * check_count("cells", self.cells), MOST_CELLS)

    @property
    def stated_scales(self) -> dict[str, float]:
        scales = {"sigma_bio": self.sigma_bio, "sigma_tech": self.sigma_tech}
        return {name: scale for name, scale in scales.items() if scale is not None}

    @property
    def treated(self) -> int:
        if self.effects is not None:
            return len(self.effects) + (len(self.pilot.treatments) if self.pilot and self.beside_pilot else 0)
        return len(self.pilot.treatments) if self.pilot else check_count("treatments", self.treatments)

    @property
    def wells_per_plate(self) -> int:
        wells = check_count("wells", self.wells)
        control = wells if self.control_wells is None else check_count("control_wells", self.control_wells)
        return control + wells * self.treated

    def draw(self, rng: np.random.Generator) -> Draw:
        plates, cells = int(self.plates), int(self.cells)
        per_group = np.repeat([int(self.control_wells or self.wells), *[int(self.wells)] * self.treated], plates)
        treatment, plate = np.divmod(np.repeat(np.arange(per_group.size), per_group), plates)
        layout = Layout(plate, treatment)
        drawn = self._from_pilot(self.pilot, rng) if self.pilot else self._from_priors(rng)
        drawn |= {name: np.array([float(scale)]) for name, scale in self.stated_scales.items()}
        if self.effects is not None:
            drawn["delta_t"] = np.r_[self.effects, drawn["delta_t"] if self.pilot and self.beside_pilot else []]
            drawn.pop("sigma_delta", None)
        drawn["delta_tp"] = rng.normal(np.repeat(np.r_[0.0, drawn["delta_t"]], plates), drawn["sigma_bio"])
        if self.model == "cellmig":
            drawn["delta_tp"][:plates] = 0.0
        drawn["log_mu"] = rng.normal(drawn["alpha_p"][plate] + drawn["delta_tp"][layout.group], drawn["sigma_tech"])
        drawn["log_kappa"] = rng.normal(drawn["kappa_mu"], drawn["kappa_sigma"], plate.size)
        shape = np.exp(drawn["log_kappa"])[:, None]
        speed = FAMILIES[self.family].draw(drawn["log_mu"][:, None], shape, rng, (plate.size, cells))
        return Draw(layout, cells, drawn, speed.ravel())

    def _from_priors(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        priors = self.priors or TYPICAL_BY_FAMILY[self.family]
        drawn = {"alpha_p": rng.normal(priors.alpha_p[0] or 0.0, priors.alpha_p[1], int(self.plates))}
        drawn["kappa_mu"] = rng.normal(*priors.kappa_mu, 1)
        for name in ("kappa_sigma", *TYPICAL_SCALES, *(["sigma_delta"] if self.model == "cellmig" else [])):
            drawn[name] = np.abs(rng.normal(0, vars(priors)[name], 1))
        if self.priors is None:
            drawn |= {name: np.array([value]) for name, value in TYPICAL_SCALES.items()}
        drawn["delta_t"] = rng.normal(priors.delta_t[0], drawn.get("sigma_delta", priors.delta_t[1]), self.treated)
        return drawn

    def _from_pilot(self, pilot: Pilot, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """One joint posterior draw, so that the pilot's uncertainty is carried through. Plates are new."""
        row = rng.integers(len(pilot.draws["delta_t"]))
        drawn = {name: values[row].copy() for name, values in pilot.draws.items()}
        old = drawn["alpha_p"]
        drawn["alpha_p"] = rng.normal(old.mean(), old.std(ddof=int(old.size > 1)), int(self.plates))
        return drawn
