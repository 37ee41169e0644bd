"""A single-cell comparison of two groups of donors as an experiment for `wp.power`. Only the sums are simulated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_limit, check_number, plural
from wellpowered.counts.laws.distributions import draw_rates
from wellpowered.counts.simulation.draw import MOST_COUNTS
from wellpowered.counts.size_factors import failed_libraries
from wellpowered.de.engines.choose import test_counts
from wellpowered.de.engines.tested import DEFAULT, TEST_NAMES, TESTS, Question
from wellpowered.de.pilots.doubt import CALIBRATION, ERRORS, typical_dispersion
from wellpowered.de.pseudobulk.pilot import CellPilot
from wellpowered.de.pseudobulk.preset import SHARE_SD, blood
from wellpowered.power.discoveries import discovery_scores, powers_at_fdr
from wellpowered.power.doubt import LEVELS, Doubt, NextPilot
from wellpowered.stats.least_squares import independent_columns

MOST_DONORS = 1000
#: By a gene's mean count in a cell of the pilot.
BANDS = {"all": (0, np.inf), "under 0.2": (0, 0.2), "0.2 to 1": (0.2, 1), "over 1": (1, np.inf)}
GENES_IN_THEORY = 120
#: The degrees of freedom that a gene's variance borrows from other genes, in the approximation.
BORROWED_DEGREES = 10
#: The sd of the log of a preset's overall dispersion between donors, whose sds may be off by a factor of 2.
PRESET_LEVEL_SD = 0.85
NEXT_DEGREES = 6


class Sums(NamedTuple):
    #: (genes, samples): the donors of the first group, then those of the second. Pairs are in the same order.
    counts: np.ndarray
    #: How many cells of the type each sum holds.
    cells: np.ndarray


class Calls(NamedTuple):
    called: np.ndarray
    log2_fold_change: np.ndarray
    samples_lost: float


@dataclass(frozen=True, eq=False)
class PseudobulkExperiment:
    """Two groups of `donors`, with `cells` cells from each, in one type of which the share `changed` of genes differ.

    Parameters
    ----------
    cells, share
        The cells of all types in a sample, and the share that is of this type. Default: the pilot's share, or 1.
    reads
        Counted reads (UMIs) in a cell of this type, not sequenced ones. Default: the pilot's.
    log2_fold_change
        The size of each change. Signs are random.
    paired
        Each donor gives a sample to both groups, and is in the design of the fit.
    donor_cv, share_sd
        In place of the pilot's: a typical gene's coefficient of variation between donors, and the sd of the log of
        the type's share between samples.
    genes
        How many genes to simulate. Default: all that the type expresses.
    min_mean, aim
        All genes are tested, but power is that of those with this mean count in a cell of the pilot or more.
        `aim` is the band of mean counts that a plan is for.
    alpha, test, min_cells
        As in `wellpowered de pseudobulk`, with the same defaults.
    pilot
        From `wp.de.pseudobulk_pilot`. Default: a preset measured on blood cells.
    """

    donors: int = 4
    cells: int = 1000
    reads: float | None = None
    share: float | None = None
    log2_fold_change: float = 1.0
    changed: float = 0.1
    paired: bool = False
    donor_cv: float | None = None
    share_sd: float | None = None
    genes: int | None = None
    min_mean: float = 0.05
    aim: str = "all"
    alpha: float = 0.1
    test: str = DEFAULT
    min_cells: int = 10
    pilot: CellPilot | None = None

    design: ClassVar = ("donors", "cells", "reads", "share", "log2_fold_change")
    typical_costs: ClassVar = {"sample": 200.0, "cell": 0.1, "million_reads": 15.0}
    enough_replicates: ClassVar = 30

    def __post_init__(self) -> None:
        if not (self.pilot is None or isinstance(self.pilot, CellPilot)):
            raise WellpoweredError(f"The pilot must be from wp.de.pseudobulk_pilot, not {type(self.pilot).__name__}.")
        if self.reads is None:
            object.__setattr__(self, "reads", self._pilot_reads)
        if self.share is None:
            object.__setattr__(self, "share", float(f"{self._pilot.share or 1:.3g}"))
        check_choice("test", self.test, TESTS)
        check_choice("band of expression", self.aim, BANDS)
        check_count("cells", self.cells, high=100_000_000)
        check_count("min_cells", self.min_cells)
        check_number("reads", self.reads, 1, 1e7)
        check_number("share", self.share, 1e-9, 1)
        check_number("log2_fold_change", self.log2_fold_change, -10, 10)
        check_number("changed", self.changed, 0, 1)
        check_number("alpha", self.alpha, 0, 1, strict=True)
        for name in ("donor_cv", "share_sd"):
            check_number(name, getattr(self, name) or 0, 0, 3)
        genes = len(self._pilot.mean) if self.genes is None else check_count("genes", self.genes, 10)
        check_limit("Counts to simulate", genes * 2 * check_count("donors", self.donors, 2, MOST_DONORS), MOST_COUNTS)
        if check_number("min_mean", self.min_mean, 0) > self._pilot.mean.max():
            raise WellpoweredError(f"No gene of the pilot has a mean count of {self.min_mean:g}. Lower min_mean.")

    @property
    def _pilot(self) -> CellPilot:
        return self.pilot or blood()

    @property
    def _pilot_reads(self) -> float:
        return float(f"{self._pilot.reads:.3g}")

    @property
    def _scale(self) -> float:
        return (self.reads or 0) / self._pilot_reads

    @property
    def _share_sd(self) -> float:
        return next(each for each in (self.share_sd, self._pilot.share_sd, SHARE_SD) if each is not None)

    @cached_property
    def _donor_scale(self) -> float:
        if self.donor_cv is None:
            return 1.0
        return self.donor_cv**2 / float(np.median(self._pilot.donor_dispersion[self._in_band("all")]))

    def _of_samples(self, rows: np.ndarray) -> np.ndarray:
        """The dispersion between donors that the design cannot take out."""
        within = self._pilot.within_dispersion if self.paired else None
        return self._donor_scale * (self._pilot.donor_dispersion if within is None else within)[rows]

    def _in_band(self, name: str) -> np.ndarray:
        low, high = BANDS[name]
        return (max(low, self.min_mean) <= self._pilot.mean) & (self._pilot.mean < high)

    def simulate(self, rng: np.random.Generator) -> tuple[Sums, tuple[np.ndarray, np.ndarray]]:
        pilot, donors, rows = self._pilot, int(self.donors), np.arange(len(self._pilot.mean))
        if self.genes is not None:
            rows = np.resize(rng.permutation(rows), int(self.genes))
        is_changed = rng.permutation(rows.size) < round(self.changed * rows.size)
        change = self.log2_fold_change * is_changed * rng.choice([-1.0, 1.0], rows.size)
        cells = rng.binomial(int(self.cells), self._shares(rng.standard_normal(2 * donors)))
        depth = self._scale * cells * rng.lognormal(-(pilot.depth_sd**2) / 2, pilot.depth_sd, 2 * donors)
        means = np.repeat(pilot.mean[rows, None] * np.exp2(np.outer(change, [0, 1])), donors, axis=1) * depth
        own = self._of_samples(rows)[:, None]
        if self.paired:
            shared = np.maximum(self._donor_scale * pilot.donor_dispersion[rows, None] - own, 0)
            means *= np.tile(draw_rates(rng, np.ones((rows.size, donors)), shared), 2)
        # One gamma stands for the product of the donor's and the mean of its cells', with their variance.
        dispersion = own + (1 + own) * pilot.cell_dispersion[rows, None] / np.maximum(cells, 1)
        return Sums(rng.poisson(draw_rates(rng, means, dispersion)), cells), (change, rows)

    def _shares(self, scores: np.ndarray) -> np.ndarray:
        """Beta shares at these normal scores, with the type's mean and coefficient of variation."""
        share = self.share or 0
        variance = min(share**2 * np.expm1(self._share_sd**2), share * (1 - share) / 3)
        if variance < 1e-6 * share**2:
            return np.full(scores.size, share)
        precision = share * (1 - share) / variance - 1
        return special.betaincinv(share * precision, (1 - share) * precision, special.ndtr(scores))

    def fit(self, data: Sums, rng: np.random.Generator) -> Calls:
        """Sums of too few cells are left out. Where no comparison is left, nothing is found."""
        kept = np.flatnonzero((data.cells >= self.min_cells) & data.counts.any(axis=0))
        if kept.size:
            kept = kept[~failed_libraries(data.counts[:, kept])]
        group, donor = np.divmod(kept, int(self.donors))
        others = np.eye(int(self.donors))[donor][:, np.unique(donor)] if self.paired else np.ones((kept.size, 1))
        matrix, lost = np.column_stack([others, group]), 1 - kept.size / data.cells.size
        if kept.size <= matrix.shape[1] or matrix[:, independent_columns(matrix)].shape != matrix.shape:
            return Calls(np.zeros(len(data.counts), bool), np.zeros(len(data.counts)), lost)
        question = Question(np.eye(matrix.shape[1])[-1], groups=(group == 1, group == 0), alpha=self.alpha)
        tested = test_counts(data.counts[:, kept], matrix, question, self.test)
        return Calls(tested.padj < self.alpha, tested.log2_fold_change, lost)

    def score(self, fit: Calls, truth: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
        change, rows = truth
        table = [
            {"expression": name, **discovery_scores(fit.called[band], fit.log2_fold_change[band], change[band])}
            for name in BANDS
            if (band := self._in_band(name)[rows]).any()
        ]
        return pd.DataFrame(table).assign(samples_lost=fit.samples_lost)

    # What `wp.power.plan` needs.

    @property
    def search_space(self) -> dict[str, list[float]]:
        """No more reads than the pilot had, since its libraries may hold no more molecules."""
        return {
            "donors": [*range(2, 11), 12, 14, 16, 20, 25, 30, 40, 50],
            "cells": [100, 200, 350, 500, 750, 1000, 1500, 2000, 3000, 5000, 10_000, 20_000],
            "reads": [float(f"{self._pilot_reads * part:.3g}") for part in (0.25, 0.5, 1)],
        }

    @property
    def goal(self) -> dict[str, str]:
        return {"expression": self.aim}

    def units(self) -> dict[str, float]:
        samples = 2 * self.donors
        return {
            "donor": self.donors if self.paired else samples,
            "sample": samples,
            "cell": samples * self.cells,
            "million_reads": samples * self.cells * (self.reads or 0) / 1e6,
        }

    def _variances(self, band: str) -> np.ndarray:
        """(source, gene): what donors, cells and counting add to the variance of a log sum, for a sample of genes."""
        genes = np.flatnonzero(self._in_band(band))
        if not genes.size:
            raise WellpoweredError(f"No gene of the pilot has a mean count {band}. Choose another aim.")
        genes = genes[:: max(genes.size // GENES_IN_THEORY, 1)]
        cells, pilot = self.cells * (self.share or 0), self._pilot
        counted = cells * self._scale * pilot.mean[genes]
        return np.array([self._of_samples(genes), pilot.cell_dispersion[genes] / cells, 1 / counted])

    def variance_parts(self) -> dict[str, float]:
        """What each source adds to the variance of the log of one sum, as a mean over the genes of `aim`."""
        return dict(zip(("donors", "cells", "reads"), self._variances(self.aim).mean(axis=1).tolist(), strict=True))

    @property
    def more_donors(self) -> "PseudobulkExperiment":
        """The same cells in all, from twice the donors."""
        return replace(self, donors=min(2 * self.donors, MOST_DONORS), cells=max(self.cells // 2, 1))

    def trade_off(self) -> str:
        """In words, what more cells would buy, and what more donors."""
        parts, other = self.variance_parts(), self.more_donors
        now, doubled, spread = (each.approximate_power() for each in (self, replace(self, cells=2 * self.cells), other))
        verdict = (
            "More donors gain more than more cells, before their price is counted."
            if spread > doubled
            else "Here the sums are so thin that cells and reads still count."
        )
        return (
            f"With {plural(self.donors, 'donor')} and {plural(self.cells, 'cell')} a sample, donors account for"
            f" {parts['donors'] / sum(parts.values()):.0%} of the variance of a sum, and normal theory gives a power of"
            f" {now:.0%}. Twice the cells would give {doubled:.0%}. No more cells, but from"
            f" {plural(other.donors, 'donor')}, would give {spread:.0%}. {verdict if now < 0.99 else ''}"
        ).strip()

    def _curve(self, band: str, ratios: np.ndarray) -> np.ndarray:
        """Normal theory for Benjamini-Hochberg, were signal-to-noise multiplied by each ratio."""
        cells = self.cells * self._shares(special.ndtri(LEVELS[5::10]))
        donors = self.donors * special.gammainc(self.min_cells, cells).mean() ** (1 + self.paired)
        degrees = max((donors - 1) * (2 - self.paired), 0) + BORROWED_DEGREES
        sizes = np.log(2) * abs(self.log2_fold_change) * np.sqrt(donors / 2) * ratios[:, None]
        shifts = {name: sizes / np.sqrt(self._variances(name).sum(axis=0)) for name in {"all", band}}
        tests = self.genes or len(self._pilot.mean)
        return powers_at_fdr(shifts["all"], self.changed, self.alpha, degrees, tests, of=shifts[band])

    def approximate_power(self) -> float:
        return float(self._curve(self.aim, np.ones(1))[0])

    def doubt(self, row: Mapping[str, object]) -> Doubt | None:
        """The pilot's many cells settle all but the level of the variation between donors."""
        if self.donor_cv is not None:
            return None
        pilot, band = self._pilot, str(row["expression"])
        degrees = pilot.within_degrees if self.paired and pilot.within_degrees else pilot.degrees
        level = typical_dispersion(pilot.mean, pilot.donor_dispersion)
        level_sd = CALIBRATION.sd(degrees, level) if degrees else PRESET_LEVEL_SD
        donors, *others = self._variances(band)
        part = donors / (donors + sum(others))
        levels = np.exp(level_sd * ERRORS)
        ratios = np.exp(-0.5 * np.log1p(np.outer(levels - 1, part)).mean(axis=1))
        more = NEXT_DEGREES + 1 if self.paired else NEXT_DEGREES // 2 + 1
        words = f"a pilot of {more} donors{' a group' * (not self.paired)}"
        larger = NextPilot(words, {"donors": more}, CALIBRATION.sd(degrees + NEXT_DEGREES, level) / level_sd)
        about = f"how little {pilot.origin} shows of the variation between donors"
        return Doubt(ratios, partial(self._curve, band), about, next_pilot=larger)

    def statement(self) -> str:
        where = "under both of two conditions" if self.paired else "in each of two groups"
        who = f"{plural(self.donors, 'donor')} {where}"
        among = f"{self.aim} counts" if self.aim != "all" else f"{self.min_mean:g} counts or more"
        return (
            f"{who}, with {plural(self.cells, 'cell')} a sample and {self.reads:,.0f} counted reads (UMIs) a cell, to"
            f" detect genes with {among} a cell that change {2 ** abs(self.log2_fold_change):.2g}-fold in a type that"
            f" makes up {100 * (self.share or 0):.3g}% of the cells, at a false discovery rate of {100 * self.alpha:g}%"
            f" by {TEST_NAMES[self.test]} of each sample's summed counts, where {100 * self.changed:g}% of the genes"
            " change"
        )

    @property
    def notes(self) -> list[str]:
        pilot, counted = self._pilot, self._in_band("all")
        spread = np.sqrt(np.median(self._of_samples(np.flatnonzero(counted))))
        between = "a donor's samples" if self.paired and pilot.within_dispersion is not None else "donors"
        notes = [
            (
                f"Means and dispersions came from {pilot.origin}, at {self._pilot_reads:,.0f} counted reads a cell."
                f" Power is the share of the changed genes that are called, among the {int(counted.sum()):,} with a"
                f" mean count of {self.min_mean:g} or more there."
            ),
            *pilot.notes,
            (
                f"A typical gene varied by {spread:.0%} between {between}{', as stated' * (self.donor_cv is not None)},"
                " which no number of cells or reads averages out."
            ),
        ]
        if self.paired and pilot.within_dispersion is None:
            notes.append("The pilot had no pairs, so no gain from pairing is assumed.")
        if self._scale > 1:
            notes.append(
                "More counted reads a cell than that need libraries that hold the molecules, and cost more than in"
                " proportion."
            )
        return notes
