"""An RNA-seq comparison of two groups as an experiment for `wp.power`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check, warn
from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_limit, check_number, plural
from wellpowered.counts.model import Model
from wellpowered.counts.simulation.draw import MOST_COUNTS, draw
from wellpowered.counts.simulation.effects import Effects, Size, draw_truth
from wellpowered.counts.simulation.layout import Layout, make_layout
from wellpowered.counts.thin import thin_counts
from wellpowered.de.engines.choose import test_counts
from wellpowered.de.engines.tested import DEFAULT, TEST_NAMES, TESTS, Question, Tested
from wellpowered.de.pilots.doubt import CALIBRATION, ERRORS, typical_dispersion
from wellpowered.de.pilots.pilot import Pilot, Variation, read_pilot
from wellpowered.de.pilots.presets import UNSTATED, read_preset
from wellpowered.de.pilots.theory import Theory, representative
from wellpowered.de.result import Fit
from wellpowered.power.discoveries import discovery_scores
from wellpowered.power.doubt import Doubt, NextPilot
from wellpowered.stats.least_squares import independent_columns, rank

MOST_PER_GROUP = 1000
#: Power hardly depends on the number of genes, so by default a replicate has no more than fit in this many counts.
USUAL_COUNTS, FEWEST_GENES = 80_000, 1500
USUAL_PAIR_SD = 0.5
SMALLEST_NEXT_PILOT = 6  # a group
BANDS = {
    "all": (0, np.inf),
    "under 20": (0, 20),
    "20 to 100": (20, 100),
    "100 to 1000": (100, 1000),
    "over 1000": (1000, np.inf),
}


@dataclass(frozen=True, eq=False)
class Experiment:
    """Two groups of `per_group` samples, in which the share `changed` of the genes differ, tested at `alpha`.

    Parameters
    ----------
    depth
        Million counted reads a sample. Default: the pilot's.
    log2_fold_change
        The size of each change, or the ends of a range of sizes. Signs are random. The pilot's mean count is that
        of the higher group, as when real counts are thinned; with a `counts.Model` it is the control's.
    paired, pair_sd
        Samples come in pairs, between which a gene's log2 mean has this sd (default: the pilot's, else 0.5).
        Only a paired pilot or preset can show what pairing gains.
    batches, imbalance
        Batches that shift half of the genes. An imbalance of 0 spreads the groups evenly over them, and 1
        would confound them. Pairs and batches are in the design of the fit.
    genes, min_mean
        How many genes to simulate, among those with at least this mean count in the pilot. By default they stand
        for all of those, though a large design draws a few thousand for each replicate.
    pilot
        A `de.Fit`, a table of replicates (genes in rows), or a `counts.Model`.
    source
        "model" draws counts from the pilot's means and dispersions. "thinning" deals the samples of the
        pilot's largest group of replicates into two groups, and adds the changes by binomial thinning.
    aim
        The band of mean counts in the pilot whose power a plan is for.
    preset
        In place of a pilot: "cell-line", "yeast", "inbred-animals", "human-cells", "human-tissue" or "tumours".
    pairs
        The factor of the pilot's design that names the donor. Default: its random term, or else the factor with
        most levels in a design without replicates, such as patient in "~ patient + visit".
    """

    per_group: int = 3
    depth: float | None = None
    log2_fold_change: Size = 1.0
    changed: float = 0.1
    paired: bool = False
    pair_sd: float | None = None
    batches: int = 1
    imbalance: float = 0.0
    genes: int | None = None
    min_mean: float = 5.0
    alpha: float = 0.05
    test: str = DEFAULT
    pilot: Any = None
    source: str = "model"
    aim: str = "all"
    preset: str | None = None
    pairs: str | None = None

    design: ClassVar = ("per_group", "depth", "log2_fold_change")
    typical_costs: ClassVar = {"sample": 100.0, "million_reads": 3.0}
    enough_replicates: ClassVar = 20

    def __post_init__(self) -> None:
        check_choice("test", self.test, TESTS)
        check_choice("source", self.source, ("model", "thinning"))
        check_choice("band of expression", self.aim, BANDS)
        check_count("per_group", self.per_group, 2, MOST_PER_GROUP)
        check_number("alpha", self.alpha, 0, 1, strict=True)
        check_number("changed", self.changed, 0, 1)
        if self.source == "thinning" and (self.pilot is None or isinstance(self.pilot, Model)):
            raise WellpoweredError("Thinning needs real counts. Give a fit or a table of counts as the pilot.")
        if not isinstance(self.pilot, Pilot):
            object.__setattr__(self, "pilot", self._read_pilot())
        if self.preset not in (None, self.pilot.preset):
            raise WellpoweredError("Give a pilot or one preset. To compare them, run one study for each.")
        if (self.pilot.counts is not None) != (self.source == "thinning"):
            raise WellpoweredError("The source cannot be varied within one study. Run one study for each.")
        if self.depth is None:
            object.__setattr__(self, "depth", self._pilot_depth)
        check_number("depth (in million reads)", self.depth, 0, 1e5, strict=True)
        if not self._usable.size:
            raise WellpoweredError(f"No gene of the pilot has a mean count of {self.min_mean:g}. Lower min_mean.")
        check_limit("Counts to simulate", self._genes * 2 * int(self.per_group), MOST_COUNTS)
        if self.source == "thinning":
            self._check_thinning()
        _ = self._matrix, self._effects  # Refuse bad settings now, not in every replicate.

    def _read_pilot(self) -> Pilot:
        if self.pairs is not None and not isinstance(self.pilot, Fit):
            raise WellpoweredError("pairs names a factor of the pilot's design. Give a fit, or --samples and --design.")
        if self.pilot is not None:
            return read_pilot(self.pilot, self.source == "thinning", self.pairs)
        if self.preset is None:
            warn([Check("pilot", "warning", UNSTATED)])
        return read_preset(self.preset)

    def _check_thinning(self) -> None:
        have = self.pilot.counts.shape[1]
        if 2 * self.per_group > have:
            raise WellpoweredError(
                f"Thinning needs {2 * self.per_group} replicates of one condition for {self.per_group} a group, and the"
                f" pilot has {have}. Use the source 'model'."
            )
        if self._scale > 1 or self.paired or self._genes > self._usable.size:
            raise WellpoweredError(
                f"Thinning cannot add pairs, genes or reads (the pilot has {self._usable.size:,} genes and "
                f"{self._pilot_depth:g} million reads a sample). Use the source 'model'."
            )

    @property
    def _pilot_depth(self) -> float:
        return float(f"{self.pilot.depth / 1e6:.3g}")

    @property
    def _scale(self) -> float:
        return float(self.depth or 0) / self._pilot_depth

    @cached_property
    def _usable(self) -> np.ndarray:
        return np.flatnonzero(self.pilot.mean >= check_number("min_mean", self.min_mean, 0))

    @property
    def _genes(self) -> int:
        if self.genes is not None:
            return check_count("genes", self.genes, 10)
        return min(self._usable.size, max(USUAL_COUNTS // (2 * int(self.per_group)), FEWEST_GENES))

    @property
    def _variation(self) -> Variation:
        """Of the samples that the test compares."""
        return self.pilot.within if self.paired and self.pilot.within is not None else self.pilot.between

    @property
    def _pair_sd(self) -> float:
        if self.pair_sd is not None or self.pilot.within is None:
            return USUAL_PAIR_SD if self.pair_sd is None else self.pair_sd
        donors = np.log1p(self.pilot.between.level) - np.log1p(self.pilot.within.level)
        return float(np.sqrt(max(donors, 0)) / np.log(2))

    @cached_property
    def _model(self) -> Model:
        return replace(self.pilot.model, genes=self.pilot.model.genes.assign(dispersion=self._variation.dispersion))

    @cached_property
    def _layout(self) -> Layout:
        return make_layout(int(self.per_group), 2, self.batches, self.imbalance, self.paired)

    @cached_property
    def _effects(self) -> Effects:
        in_batch = 0.5 * (self.batches > 1)
        shares = self.changed * (1 - in_batch), in_batch * (1 - self.changed), self.changed * in_batch
        return Effects(*shares, log2_fold_change=self.log2_fold_change, pair_sd=self._pair_sd)

    @cached_property
    def _matrix(self) -> np.ndarray:
        """The intercept, pairs and batches, less the columns that others imply, and last the group."""
        layout = self._layout
        blocks = [np.eye(codes.max() + 1)[codes, 1:] for codes in (layout.pair, layout.batch) if codes is not None]
        matrix = np.column_stack([np.ones(layout.group.size), *blocks])
        matrix = np.column_stack([matrix[:, independent_columns(matrix)], layout.group])
        if rank(matrix) < matrix.shape[1] or len(matrix) <= matrix.shape[1]:
            raise WellpoweredError(
                f"With {self.per_group} samples a group in {self.batches} batches and an imbalance of"
                f" {self.imbalance:g}, the group cannot be told from the batch. Use more samples, fewer batches or less"
                " imbalance."
            )
        return matrix

    def simulate(self, rng: np.random.Generator) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        rows = self._usable
        if self._genes != rows.size:
            rows = np.resize(rng.permutation(rows), self._genes)
        if self.pilot.counts is not None:
            real = self.pilot.counts[:, rng.choice(self.pilot.counts.shape[1], len(self._matrix), replace=False)][rows]
            truth = draw_truth(self._effects, self._layout, rows.size, rng)
            counts, change = thin_counts(real, truth, self._layout, rng, self._scale)[0], truth.group[:, 1]
        else:
            counts, change = self._draw(rows, rng)
        return counts, (change, self.pilot.mean[rows])

    def _draw(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if self.pilot.is_given:
            counts, _, truth, *_ = draw(self._model, self._layout, self._effects, rng, rows=rows, scale=self._scale)
            return counts, truth.group[:, 1]
        # Log-normal pairs would raise the mean count.
        scale = self._scale * np.exp(-0.5 * self.paired * (np.log(2) * self._pair_sd) ** 2)
        counts, _, truth, *_ = draw(self._model, self._layout, self._effects, rng, rows=rows, scale=scale)
        # `draw` raises a gene from the pilot's mean. Thinning brings the higher group back to it.
        change = truth.group[:, 1]
        counts[change > 0] = rng.binomial(counts[change > 0], np.exp2(-change[change > 0, None]))
        return counts, change

    def fit(self, data: np.ndarray, rng: np.random.Generator) -> Tested:
        contrast, group = np.eye(self._matrix.shape[1])[-1], self._matrix[:, -1]
        question = Question(contrast, groups=(group == 1, group == 0), alpha=self.alpha)
        return test_counts(data, self._matrix, question, self.test)

    def score(self, fit: Tested, truth: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
        change, mean = truth
        rows = []
        for name, (low, high) in BANDS.items():
            band = (low <= mean) & (mean < high)
            if band.any():
                called, estimate, real = fit.padj[band] < self.alpha, fit.log2_fold_change[band], change[band]
                found = called & (real != 0)
                exaggeration = np.abs(estimate[found] / real[found]).mean() if found.any() else np.nan
                scores = discovery_scores(called, estimate, real)
                scores["calls"] *= self._usable.size / self._genes if self.genes is None else 1
                rows.append({"expression": name, **scores, "exaggeration": exaggeration})
        return pd.DataFrame(rows)

    # What `wp.power.plan` needs.

    @property
    def search_space(self) -> dict[str, list[float]]:
        sizes = [*range(max(2, self.batches + 1), 21), 22, 24, 26, 28, 30, 33, 36, 40, 45, 50, 60, 70, 80, 100]
        depths = [1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0, 50.0]
        if self.source == "thinning":
            sizes = [size for size in sizes if 2 * size <= self.pilot.counts.shape[1]]
            depths = [*(depth for depth in depths if depth < self._pilot_depth), self._pilot_depth]
        return {"per_group": list(sizes), "depth": depths}

    @property
    def goal(self) -> dict[str, str]:
        return {"expression": self.aim}

    def units(self) -> dict[str, float]:
        return {"sample": 2 * self.per_group, "million_reads": 2 * self.per_group * (self.depth or 0)}

    def _theory(self, band: str) -> Theory:
        low, high = BANDS[band]
        mean, dispersion = self.pilot.mean[self._usable], self._variation.dispersion[self._usable]
        within = (low <= mean) & (mean < high)
        if not within.any():
            raise WellpoweredError(f"No gene of the pilot has a mean count {band}. Choose another aim.")
        mean, dispersion = representative(self._scale * mean[within], dispersion[within])
        return Theory(mean, dispersion, self._matrix, self.log2_fold_change, self.changed, self.alpha, self._genes)

    def approximate_power(self) -> float:
        """Normal theory: a log count has variance 1 / mean + dispersion."""
        return float(self._theory(self.aim).power(np.ones(1))[0])

    def doubt(self, row: Mapping[str, object]) -> Doubt:
        """All dispersions may be off by one factor, which matters most to the genes that are best counted."""
        theory, variation = self._theory(str(row["expression"])), self._variation
        about = f"how little {self.pilot.origin} shows of the variation between samples"
        if self.pilot.preset is not None:
            about = "how much studies of one kind differ in the variation between samples"
        elif self.pilot.is_given:
            about = f"how little {plural(variation.df + 1, 'sample')}, as the given model has, show of their variation"
        return Doubt(theory.ratios(np.exp(variation.sd * ERRORS)), theory.power, about, next_pilot=self._next_pilot)

    @property
    def _next_pilot(self) -> NextPilot | None:
        """One that is about twice as large, at the pilot's depth."""
        variation = self._variation
        size = max((variation.df + 1) * (1 + self.paired), SMALLEST_NEXT_PILOT)
        if self.source == "thinning" or size > MOST_PER_GROUP or (self.paired and self.pilot.within is None):
            return None
        remaining = CALIBRATION.sd(size - 1 if self.paired else 2 * size - 1, variation.level) / variation.sd
        words = f"a pilot of {size:,} pairs" if self.paired else f"a pilot of {2 * size:,} samples"
        settings = {"per_group": size, "depth": self._pilot_depth, "batches": 1, "imbalance": 0.0}
        return NextPilot(words, settings, min(remaining, 1.0))

    def statement(self) -> str:
        folds = "- to ".join(f"{2**size:.2g}" for size in np.ravel(self.log2_fold_change))
        among = "" if self.aim == "all" else f" with a mean count of {self.aim}"
        return (
            f"{plural(self.per_group, 'sample')} in each of two"
            f" groups{', in pairs' * self.paired}{f', in {self.batches} batches' * (self.batches > 1)}, with"
            f" {self.depth:g} million counted reads a sample, to detect genes{among} that change {folds}-fold, at a"
            f" false discovery rate of {100 * self.alpha:g}% by {TEST_NAMES[self.test]}, where"
            f" {100 * self.changed:g}% of the genes change"
        )

    @property
    def notes(self) -> list[str]:
        how = "Real counts were thinned, from" if self.source == "thinning" else "Means and dispersions came from"
        genes = plural(self._usable.size if self.genes is None else self._genes, "gene")
        notes = [
            f"{how} {self.pilot.origin}: {genes} with a mean count of {self.min_mean:g} or more at"
            f" {self._pilot_depth:g} million reads. Power is the share of the changed genes that are called."
        ]
        if self.source == "model":
            level = typical_dispersion(self.pilot.mean, self._variation.dispersion)
            among = "samples of one donor" if self._variation is self.pilot.within else "replicates"
            notes.append(
                f"Well-counted genes were taken to vary by {np.sqrt(level):.0%} between {among}"
                " (biological coefficient of variation), and no library to fail."
            )
        if self.paired and self.pilot.within is None:
            notes.append("Nothing showed how alike the samples of a pair are, so no gain from pairing was assumed.")
        return notes
