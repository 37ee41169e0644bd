"""How every command takes counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import wellpowered as wp
from wellpowered.cli.run import Run

if TYPE_CHECKING:
    import pandas as pd

    from wellpowered.io.counts.result import CountTable


@Parameter(name="*", group="Reading counts")
@dataclass(frozen=True, kw_only=True)
class CountOptions:
    tx2gene: Annotated[
        Path | None,
        Parameter(name="--tx2gene", help="A GTF, or a table of transcript and gene, for Salmon and kallisto."),
    ] = None
    lengths: Annotated[
        Path | None, Parameter(help="Lengths by gene and sample, such as nf-core's gene_lengths.tsv.")
    ] = None
    strand: Annotated[
        Literal["unstranded", "forward", "reverse"] | None,
        Parameter(help="Which of STAR's columns to use. Default: chosen from the data."),
    ] = None
    genes_in: Annotated[
        Literal["rows", "columns"] | None,
        Parameter(help="Which way round the table is. Default: found from its names."),
    ] = None
    sheet: Annotated[
        str | None, Parameter(help="The sheet with the counts, in a workbook or .RData file with several.")
    ] = None
    layer: Annotated[str | None, Parameter(help="The layer with the counts in h5ad or Zarr data, or X or raw.")] = None
    na_as_zero: Annotated[
        bool, Parameter(help="Read blank and NA counts, and genes that a file lacks, as 0.", negative=())
    ] = False


def load_counts(
    run: Run, counts: Path, samples: Path | None, options: CountOptions | None = None
) -> "tuple[CountTable, pd.DataFrame | None]":
    """Read the counts and their sample sheet, record them as inputs, and print what was decided."""
    from wellpowered.data.bulk.corrected import mark
    from wellpowered.io.counts.corrected import recorded_correction

    options = options or CountOptions()
    sheet = None if samples is None else wp.io.read_samples(run.input(samples))
    table = wp.io.read_counts(
        run.input(counts),
        sheet,
        tx2gene=options.tx2gene and run.input(options.tx2gene),
        lengths=options.lengths and run.input(options.lengths),
        strand=options.strand,
        genes_in=options.genes_in,
        sheet=options.sheet,
        layer=options.layer,
        na_as_zero=options.na_as_zero,
    )
    if method := recorded_correction(table.counts, counts):
        mark(table.counts, method)
    run.note([*([] if sheet is None else sheet.attrs.pop("notes", [])), *table.notes])
    return table, sheet
