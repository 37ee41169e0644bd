"""A migration screen as an experiment for `wp.power`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_number, listing, plural
from wellpowered.data.tables import ForeignTable, TableLike
from wellpowered.migration.fit import fit
from wellpowered.migration.planning.comparisons import Comparisons, power_of_hit
from wellpowered.migration.planning.presets import PRESETS, default_preset
from wellpowered.migration.planning.variation import SD_POWERS, Variation
from wellpowered.migration.posterior.summaries import by_quantity
from wellpowered.migration.posterior.tables import from_draws
from wellpowered.migration.priors import Model, Priors, PriorsLike, is_calibrated, resolve_priors
from wellpowered.migration.repeats.driver import prepare
from wellpowered.migration.repeats.families import FAMILIES, FamilyName
from wellpowered.migration.result import SIGNIFICANCE, Fit
from wellpowered.migration.sampler.driver import sample
from wellpowered.migration.sampler.generator import Draw, Generator, Pilot
from wellpowered.migration.sampler.schedule import Schedule
from wellpowered.migration.sampler.wells import sum_wells
from wellpowered.power.doubt import Doubt, NextPilot
from wellpowered.stats.multitest import benjamini_hochberg

SCHEDULE = Schedule(chains=1, warmup=80, draws=500, ess=350, effects_only=True, local_draws=0)
#: The default model's tests need only the moments of a chain that mixes in a few sweeps.
CALIBRATED_WARMUP, CALIBRATED_DRAWS = 20, 300
NEXT_PLATES = 3
MOST_NULLS = 100_000


class Estimates(NamedTuple):
    """What a replicate's fit says of each comparison."""

    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray
    converged: bool


@dataclass(frozen=True, eq=False)
class Experiment:
    """Each plate (or repeat) has a control and every treatment, in `wells` wells of `cells` cells.

    Power is the chance of a hit as the report calls it: `padj` under 0.05, with the right sign.

    Parameters
    ----------
    effects, nulls
        The effects to find, and how many further treatments do nothing. An effect is a natural log fold change, or
        for the normal family a difference, or for the beta family a log odds ratio.
    sigma_bio, sigma_tech, kappa
        The sds between repeats and between wells, and the cells' precision. Default: the pilot's or the preset's.
    model, priors, level
        Those of the fit. `model` also serves to simulate.
    pilot, pilot_effects
        A fit, or a table of speeds with an offset column; and whether its treatments stand beside the stated ones.
        By default they do if it has several. A pilot's only treatment is taken to be the one that you plan for.
    preset, family
        Without a pilot: "drug-screen" or "chemotaxis-speed" (gamma), "chemotaxis-index" (normal) or
        "chemotaxis-tortuosity" (beta). Default: the first of the family, unless both sigmas are stated.
    interaction
        Plan two lines by a drug: this is how much the drug's effect differs in the second line. `effects` are
        then the line's and each drug's, and the rows are those of the fit's `terms`.
    """

    plates: int = 3
    wells: int = 3
    cells: int = 40
    effects: Sequence[float] | None = None
    nulls: int = 0
    sigma_bio: float | None = None
    sigma_tech: float | None = None
    control_wells: int | None = None
    model: Model = "default"
    priors: PriorsLike = None
    level: float = 0.95
    pilot: Fit | Pilot | TableLike | None = None
    pilot_effects: bool | None = None
    preset: str | None = None
    family: FamilyName | None = None
    interaction: float | None = None
    kappa: float | None = None

    design: ClassVar = ("plates", "wells", "cells")
    labels: ClassVar = ("treatment", "effect")
    typical_costs: ClassVar = {"plate": 100.0, "well": 2.0, "cell": 0.01}
    #: Two repeats leave one degree of freedom, and no way to see that one went wrong.
    search_space: ClassVar = {"plates": range(3, 31), "wells": (1, 2, 3, 4, 6), "cells": (10, 20, 40, 80, 160)}

    def __post_init__(self) -> None:
        if self.pilot is not None and self.preset is not None:
            raise WellpoweredError("Plan from a pilot or from a preset, not both.")
        if isinstance(self.pilot, pd.DataFrame | ForeignTable):
            fitted = fit(self.pilot, family=self.family or "auto", model=self.model, priors=self.priors, rng=0)
            object.__setattr__(self, "pilot", fitted)
        if self.pilot is not None and not isinstance(self.pilot, Pilot):
            object.__setattr__(self, "pilot", Pilot.of(self.pilot))
        check_number("level", self.level, 0, 1, strict=True)
        _ = self._priors, self._generator  # Refuse bad settings now, not in every replicate.
        family = self._variation.family
        if self.family not in (None, family):
            source = "pilot" if self.preset is None else f"preset {self.preset!r}"
            raise WellpoweredError(
                f"The {source} is of the {family} family, not {self.family!r}. Leave the family out."
            )
        if family != "gamma" and not is_calibrated(self.priors, self.model):
            raise WellpoweredError(
                f"Model 'cellmig' and priors are for the gamma family. Leave them out for {family!r}."
            )

    @cached_property
    def _priors(self) -> Priors:
        return resolve_priors(self.priors, self.model)

    @cached_property
    def _stated(self) -> dict[str, float]:
        given = {name: getattr(self, name) for name in SD_POWERS if getattr(self, name) is not None}
        return {name: check_number(name, value, 0, strict=name == "kappa") for name, value in given.items()}

    @cached_property
    def _variation(self) -> Variation:
        if self.family is not None:
            check_choice("family", self.family, FAMILIES)
        if isinstance(self.pilot, Pilot):
            source = Variation.of_pilot(self.pilot, may_split=self.sigma_tech is None)
        elif self.preset is not None:
            check_choice("preset", self.preset, PRESETS)
            source = Variation.of_preset(self.preset)
        elif self.sigma_bio is None or self.sigma_tech is None:
            source = Variation.of_preset(default_preset(self.family or "gamma"))
        else:
            source = Variation.of_simulator(self.family or "gamma")
        return source.stating(self._stated)

    @cached_property
    def _beside(self) -> tuple[np.ndarray, list[str]]:
        """Draws of the effects of the pilot's treatments that join the screen, and their names."""
        if not isinstance(self.pilot, Pilot) or self.interaction is not None:
            return np.empty((1, 0)), []
        is_wanted = len(self.pilot.treatments) > 1 if self.pilot_effects is None else self.pilot_effects
        if not is_wanted and (self.effects is not None or self.nulls):
            return np.empty((1, 0)), []
        draws = self.pilot.draws["delta_t"]
        names = [f"pilot {name}" for name in self.pilot.treatments]
        return draws if self.pilot.is_repeated else np.median(draws, axis=0, keepdims=True), names

    @cached_property
    def _comparisons(self) -> Comparisons:
        if self.effects is not None and np.ndim(self.effects) != 1:
            raise WellpoweredError(f"effects must be a list, such as [-0.3, 0.2], not {self.effects!r}.")
        effects = [check_number("An effect", each) for each in (() if self.effects is None else self.effects)]
        nulls, (draws, names) = check_count("nulls", self.nulls, 0, MOST_NULLS), self._beside
        if self.interaction is not None:
            return Comparisons.of_factorial(effects, nulls, check_number("interaction", self.interaction))
        if not (effects or nulls or names):
            raise WellpoweredError(
                "Give the effects to find, such as effects=[-0.3, 0.2] or --effects=-0.3,0.2, or a pilot."
            )
        medians = [float(f"{each:.3g}") for each in np.median(draws[:: max(len(draws) // 500, 1)], axis=0)]
        return Comparisons.of_screen(effects, nulls, dict(zip(names, medians, strict=True)))

    @cached_property
    def _generator(self) -> Generator:
        return Generator(
            self.plates,
            self.wells,
            self.cells,
            self.control_wells,
            self._comparisons.treatment_effects or None,
            sigma_bio=self.sigma_bio,
            sigma_tech=self.sigma_tech,
            model=self.model,
            pilot=self._variation.as_pilot(*self._beside),
            beside_pilot=True,
            family=self._variation.family,
        )

    def simulate(self, rng: np.random.Generator) -> tuple[Draw, np.ndarray]:
        draw = self._generator.draw(rng)
        if self.interaction is not None:
            return draw, self._comparisons.effects
        return draw, draw.parameters["delta_t"]

    def fit(self, data: Draw, rng: np.random.Generator) -> Estimates:
        layout, wells, contrasts = data.layout, data.layout.plate.size, self._comparisons.contrasts
        well = np.repeat(np.arange(wells), data.cells)
        if is_calibrated(self.priors, self.model):
            family = FAMILIES[self._variation.family]
            _, comparison = prepare(layout, family.estimate(well, data.speed, wells), family, self._comparisons.factors)
            tests, _ = comparison.sample(contrasts, CALIBRATED_WARMUP, CALIBRATED_DRAWS, [rng], keep_nodes=False)
            half = tests.half_width(self.level)
            return Estimates(tests.mean, tests.mean - half, tests.mean + half, tests.pvalue, True)
        posterior = sample(layout, sum_wells(well, data.speed, wells), self.model, self._priors, SCHEDULE, rng)
        draws = by_quantity(posterior.draws[..., posterior.names == "delta_t"])
        table = from_draws(contrasts @ draws, self.level, "equal-tailed")
        mean, lower, upper, pvalue = (table[name] for name in ("mean", "lower", "upper", "pvalue"))
        return Estimates(mean, lower, upper, pvalue, posterior.converged)

    def score(self, fit: Estimates, truth: np.ndarray) -> dict[str, ArrayLike]:
        hit, real = benjamini_hochberg(fit.pvalue) < SIGNIFICANCE, truth != 0
        is_right, excludes_zero = fit.mean * truth > 0, (fit.lower > 0) | (fit.upper < 0)
        return {
            "treatment": self._comparisons.names,
            "effect": self._comparisons.effects,
            "truth": truth,
            "estimate": fit.mean,
            "lower": fit.lower,
            "upper": fit.upper,
            "power": np.where(real, hit & is_right, np.nan),
            "power_unadjusted": np.where(real, excludes_zero & is_right, np.nan),
            "sign_error": np.where(hit & real, ~is_right, np.nan),
            "exaggeration": np.abs(fit.mean / np.where(hit & real, truth, np.nan)),
            "false_discovery_rate": np.nan if real.all() else (hit & ~real).sum() / max(hit.sum(), 1),
            "converged": fit.converged,
        }

    # What `wp.power.plan` needs.

    @property
    def _aim(self) -> int:
        if self._comparisons.aim is None:
            example = "effects=[-0.15] or --effects=-0.15" if self.interaction is None else "--interaction=-0.3"
            raise WellpoweredError(f"A plan needs the smallest effect that matters, such as {example}.")
        return self._comparisons.aim

    @property
    def goal(self) -> dict[str, str]:
        return {"treatment": self._comparisons.names[self._aim]}

    @property
    def enough_replicates(self) -> int:
        """Where the variation is in doubt there are two designs to confirm, and that doubt dwarfs the error of 500."""
        return 500 if self._variation.doubt else 1000

    def units(self) -> dict[str, float]:
        wells = self.plates * self._generator.wells_per_plate
        return {"plate": self.plates, "well": wells, "cell": wells * self.cells}

    def _error(self, values: Mapping[str, np.ndarray | float], treated: np.ndarray | int) -> np.ndarray:
        """The standard error of a contrast of the control and so many `treated` groups, under this variation."""
        well = values["sigma_tech"] ** 2 + self._variation.cell_variance(values["kappa"]) / self.cells
        control = values["sigma_bio"] ** 2 * (self.model != "cellmig") + well / (self.control_wells or self.wells)
        return np.sqrt((control + treated * (values["sigma_bio"] ** 2 + well / self.wells)) / self.plates)

    @cached_property
    def _treated(self) -> np.ndarray:
        return np.diff(self._comparisons.contrasts.indptr) - 1

    def _curve(self, row: int, effect: float, ratios: np.ndarray) -> np.ndarray:
        errors = self._error(self._variation.likely, self._treated)
        # A half-normal prior on sigma_bio costs its posterior one degree of freedom.
        lost = 0 if is_calibrated(self.priors, self.model) else 1
        degrees = max((self.plates - 1) * self._generator.treated - lost, 1)
        return power_of_hit(effect / errors[row], np.delete(self._comparisons.effects / errors, row), ratios, degrees)

    def approximate_power(self) -> float:
        """Normal theory for the mean of a contrast over plates."""
        return float(self._curve(self._aim, self._comparisons.effects[self._aim], np.ones(1))[0])

    def doubt(self, row: Mapping[str, object]) -> Doubt | None:
        variation, (draws, names) = self._variation, self._beside
        if not variation.doubt:
            return None
        place = self._comparisons.names.index(str(row["treatment"]))
        effect, treated = self._comparisons.effects[place], self._treated[place]
        ratios = self._error(variation.likely, treated) / self._error(variation.plausible, treated)
        if row["treatment"] not in names:
            return Doubt(
                ratios, partial(self._curve, place, effect), variation.doubt, False, self._next_pilot(ratios, treated)
            )
        # Each replicate draws its own effect for a treatment of the pilot.
        sizes = np.abs(np.resize(draws[:, names.index(str(row["treatment"]))], ratios.size)) + 1e-12
        typical = float(np.median(sizes))
        return Doubt(ratios * sizes / typical, partial(self._curve, place, typical), variation.doubt, True)

    def _next_pilot(self, ratios: np.ndarray, treated: int) -> NextPilot | None:
        """A log sd on d degrees of freedom has the variance 1 / 2d. No pilot removes the drift."""
        spread, drift = (float(np.log(each).var()) for each in (ratios, self._error(self._variation.lasting, treated)))
        if spread <= drift:
            return None
        degrees = (NEXT_PLATES - (self.pilot is None)) * self._generator.treated
        left = drift + 1 / (1 / (spread - drift) + 2 * degrees)
        words = f"a pilot of {NEXT_PLATES} {'more ' * (self.pilot is not None)}plates"
        return NextPilot(words, {"plates": NEXT_PLATES}, float(np.sqrt(left / spread)))

    def _change(self) -> str:
        effect, family = self._comparisons.effects[self._aim], self._variation.family
        measure = self.pilot.measure if isinstance(self.pilot, Pilot) else "v"
        if measure in ("v", "value"):
            measure = "speed" if family == "gamma" else "the measure"
        way = "rise" if effect > 0 else "fall"
        if self.interaction is not None:
            way = f"further {way}"
        percent = f"{abs(np.expm1(min(effect, 20))):.0%}"
        article = "an" if percent.startswith("8") or percent in ("11%", "18%") else "a"
        changes = {
            "normal": f"a {way} of {abs(effect):g} in {measure}",
            "gamma": f"{article} {percent} {way} in {measure} (log fold change {effect:g})",
            "beta": f"a {way} in {measure} (log odds ratio {effect:g})",
        }
        beyond = "" if self.interaction is None else " under the drug in the second of two lines (an interaction)"
        return changes[family] + beyond

    def statement(self) -> str:
        count = len(self._comparisons.names)
        test = f"a p-value under {SIGNIFICANCE:g}"
        if count > 1:
            what = "treatment" if self.interaction is None else "term"
            test = f"a false discovery rate of {SIGNIFICANCE:.0%} over {plural(count, what)}"
        model = "a linear model of the repeats' means"
        if not is_calibrated(self.priors, self.model):
            model = "a hierarchical gamma model"
        return (
            f"{plural(self.plates, 'plate')}, each with {plural(self.wells, 'well')} of {plural(self.cells, 'cell')}"
            f" for every treatment and {self.control_wells or self.wells} for the control, to detect {self._change()}"
            f" at {test}, in {model}"
        )

    @property
    def notes(self) -> list[str]:
        stated, others = [] if self.effects is None else list(map(float, self.effects)), len(self._beside[1])
        parts = [
            *([f"{'effects' if stated[1:] else 'an effect'} of {listing(stated)}"] if stated else []),
            *([f"an interaction of {self.interaction:g}"] if self.interaction is not None else []),
            *([plural(self.nulls, "treatment") + " without effect"] if self.nulls else []),
            *([f"the pilot's {plural(others, 'treatment')}"] if others else []),
        ]
        holds = "a control and" if self.interaction is None else "two lines, each with and without drug, and"
        values = ", ".join(
            f"{name} {value:.2g}{' as stated' * (name in self._stated)}"
            for name, value in self._variation.likely.items()
        )
        notes = [
            f"Each simulated screen holds {holds} {', and '.join(parts)}.",
            *self._variation.origin,
            f"The simulations took {values}.",
        ]
        if self.model == "cellmig":
            notes.append("Effects are pooled, so the power for one depends on the others.")
        return notes
