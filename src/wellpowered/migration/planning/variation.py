"""How much repeats, wells and cells vary: the most likely values, and the others that a pilot or preset allows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from wellpowered.core.errors import plural
from wellpowered.migration.planning.presets import PRESETS, default_preset
from wellpowered.migration.repeats.families import FamilyName
from wellpowered.migration.sampler.generator import TYPICAL_BY_FAMILY, TYPICAL_SCALES, Pilot

STATES = 2000
#: The sd of the log of all sds, from a pilot to later repeats. Its posterior has no room for a new season or operator.
#: It is more where the pilot's own plates differ much in their scatter.
DRIFT = 0.2
#: How closely the scatter between repeats drifts with that of wells and cells.
DRIFT_CORRELATION = 0.5
#: As DRIFT, from a preset to another laboratory: a factor of 2 either way, in 9 cases of 10. It is a judgement.
PRESET_DRIFT = 0.42
#: Each of these goes as this power of an sd.
SD_POWERS = {"sigma_bio": 1, "sigma_tech": 1, "kappa": -2}


@dataclass(frozen=True, eq=False)
class Variation:
    family: FamilyName
    #: Of sigma_bio, sigma_tech and kappa: what is simulated, and `STATES` equally likely values.
    likely: Mapping[str, float]
    plausible: Mapping[str, np.ndarray]
    kappa_sigma: float
    #: The mean and sd of the plates' levels.
    baseline: float
    plate_sd: float
    #: Sentences on where the values came from.
    origin: tuple[str, ...]
    #: Words that follow "allows for". Empty where nothing is in doubt.
    doubt: str = ""
    #: Those of the pilot.
    noise_weights: tuple[float, float] = (0.0, 0.0)
    stated: tuple[str, ...] = ()

    @staticmethod
    def of_preset(name: str) -> "Variation":
        preset = PRESETS[name]
        likely = {"sigma_bio": preset.sigma_bio, "sigma_tech": preset.sigma_tech, "kappa": np.exp(preset.kappa_mu)}
        origin = (
            f"There was no pilot, so variation is that of the preset {name!r}, measured on {preset.source}."
            + " Effects are in the unit of that measure; any other needs a pilot." * (preset.family == "normal")
        )
        return Variation(
            preset.family,
            likely,
            _drifted(likely, PRESET_DRIFT),
            preset.kappa_sigma,
            preset.baseline,
            preset.plate_sd,
            (origin,),
            f"sds that may be half or twice those of the preset {name!r}",
        )

    @staticmethod
    def of_simulator(family: FamilyName) -> "Variation":
        """That of `wp.migration.simulate`, for users who state both sigmas."""
        typical = TYPICAL_BY_FAMILY[family]
        likely = {**TYPICAL_SCALES, "kappa": float(np.exp(typical.kappa_mu[0]))}
        origin = "Variation is assumed, not measured, so power has no interval."
        baseline, plate_sd = typical.alpha_p
        return Variation(family, likely, _drifted(likely, 0), typical.kappa_sigma, baseline or 0.0, plate_sd, (origin,))

    @staticmethod
    def of_pilot(pilot: Pilot, may_split: bool) -> "Variation":
        """Where the pilot has single wells, its sigma_bio holds sigma_tech too, and is split if it `may_split`."""
        rng, draws = np.random.default_rng(0), pilot.draws
        rows = rng.integers(len(draws["kappa_mu"]), size=STATES)
        bio, technical, log_kappa = (draws[name][rows, 0] for name in ("sigma_bio", "sigma_tech", "kappa_mu"))
        plates = np.median(draws["alpha_p"], axis=0)
        named, has_wells = f"a pilot of {plural(plates.size, 'plate')}", technical.any()
        origin = [f"Variation was learnt from {named}."]
        if not pilot.is_repeated:
            name = default_preset(pilot.family)
            preset = Variation.of_preset(name)
            # A normal measure has a unit of its own, which the scatter of its cells gives.
            unit = np.sqrt(preset.likely["kappa"] / np.exp(np.median(log_kappa))) if pilot.family == "normal" else 1
            bio = unit * preset.plausible["sigma_bio"]
            technical = technical if has_wells else unit * preset.plausible["sigma_tech"]
            origin.append(
                f"It repeats no comparison, so the variation between repeats{' and wells' * (not has_wells)} is that"
                f" of the preset {name!r}, measured on {PRESETS[name].source}."
            )
        likely = {
            "sigma_bio": np.median(bio),
            "sigma_tech": np.median(technical),
            "kappa": np.exp(np.median(log_kappa)),
        }
        if may_split and pilot.is_repeated and not has_wells:
            share = rng.random(STATES)
            bio, technical = bio * np.sqrt(1 - share), bio * np.sqrt(share)
            likely |= dict.fromkeys(("sigma_bio", "sigma_tech"), likely["sigma_bio"] * np.sqrt(0.5))
            origin.append(
                "With single wells it cannot tell wells from repeats, so half of their variance is put down to each,"
                " and the interval allows for any split."
            )
        known = Variation(
            pilot.family,
            {name: float(value) for name, value in likely.items()},
            {"sigma_bio": bio, "sigma_tech": technical, "kappa": np.exp(log_kappa)},
            float(np.median(draws["kappa_sigma"])),
            float(plates.mean()),
            float(plates.std(ddof=int(plates.size > 1))),
            tuple(origin),
            f"how little {named} shows",
            pilot.noise_weights if pilot.is_repeated else (0.0, 0.0),
        )
        return replace(known, plausible=known.later(known.plausible, max(DRIFT, pilot.unevenness)))

    def later(self, values: Mapping[str, np.ndarray | float], drift: float) -> dict[str, np.ndarray]:
        """What `values` may become in later repeats.

        sigma_bio is only what is left of the scatter between repeats, once wells and cells are allowed for. It is
        that scatter which drifts, so a sigma_bio near 0 need not stay there.
        """
        drifted = _drifted(values, drift)
        per_well, per_cell = self.noise_weights
        noise = per_well * drifted["sigma_tech"] ** 2 + per_cell * self.cell_variance(drifted["kappa"])
        shared, own = _normal_scores(), np.roll(_normal_scores(), 1)
        change = drift * ((DRIFT_CORRELATION - 1) * shared + np.sqrt(1 - DRIFT_CORRELATION**2) * own)
        drifted["sigma_bio"] = np.sqrt(np.maximum((drifted["sigma_bio"] ** 2 + noise) * np.exp(2 * change) - noise, 0))
        return drifted

    @cached_property
    def lasting(self) -> dict[str, np.ndarray]:
        """The values that no pilot could rule out, however large."""
        return self.later(self.likely, DRIFT) | {name: self.plausible[name] for name in self.stated}

    def stating(self, stated: Mapping[str, float]) -> "Variation":
        """With these values, and no doubt about them."""
        certain = {name: np.full(STATES, float(value)) for name, value in stated.items()}
        return replace(
            self, likely={**self.likely, **stated}, plausible={**self.plausible, **certain}, stated=tuple(stated)
        )

    def cell_variance(self, kappa: np.ndarray | float) -> np.ndarray | float:
        """Of one cell on the scale of the link, by the delta method, averaged over the wells' kappas."""
        kappa = kappa * np.exp(-(self.kappa_sigma**2) / 2)
        if self.family == "beta":
            return 1 / ((kappa + 1) * expit(self.baseline) * expit(-self.baseline))
        return 1 / kappa

    def as_pilot(self, effects: np.ndarray, treatments: list[str]) -> Pilot:
        """For the generator: the likely values, beside draws of the `effects` of further `treatments`."""
        values = {
            "alpha_p": self.baseline + self.plate_sd * np.sqrt(0.5) * np.array([-1, 1]),  # of that mean and sd
            "sigma_bio": self.likely["sigma_bio"],
            "sigma_tech": self.likely["sigma_tech"],
            "kappa_mu": np.log(self.likely["kappa"]),
            "kappa_sigma": self.kappa_sigma,
        }
        draws = {name: np.broadcast_to(value, (len(effects), np.size(value))) for name, value in values.items()}
        return Pilot(draws | {"delta_t": effects}, treatments, self.family)


@cache
def _normal_scores() -> np.ndarray:
    half = np.random.default_rng(1).standard_normal(STATES // 2)
    return np.r_[half, -half] / np.sqrt(np.mean(half**2))


def _drifted(values: Mapping[str, np.ndarray | float], drift: float) -> dict[str, np.ndarray]:
    return {name: value * np.exp(SD_POWERS[name] * drift * _normal_scores()) for name, value in values.items()}
