"""Plots of a fit and of its tests. Tables are those of `wp.de.test`."""

from wellpowered.de.plots.across import overlap, summary
from wellpowered.de.plots.genes import calls, cells, dispersions, ma, permutations, pvalues, volcano
from wellpowered.de.plots.heat import heatmap
from wellpowered.de.plots.planning import donors_or_cells
from wellpowered.de.plots.samples import distances, gene, pca, sample_checks
from wellpowered.de.plots.sets import barcode, barcodes
from wellpowered.de.plots.shares import proportions

__all__ = [
    "barcode",
    "barcodes",
    "calls",
    "cells",
    "dispersions",
    "distances",
    "donors_or_cells",
    "gene",
    "heatmap",
    "ma",
    "overlap",
    "pca",
    "permutations",
    "proportions",
    "pvalues",
    "sample_checks",
    "summary",
    "volcano",
]
