"""A file a sample, from HTSeq, STAR, the GDC, featureCounts, Salmon, kallisto or RSEM."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.data.bulk.strays import STAR_ROWS, summary_rows
from wellpowered.data.matrix.features import ACCESSION
from wellpowered.data.samples import match_samples, short_names
from wellpowered.io.counts.result import CountTable, count_table
from wellpowered.io.counts.table import open_counts, zero_blanks
from wellpowered.io.counts.transcripts import sum_by_gene
from wellpowered.io.tables.numerals import is_numeral
from wellpowered.io.tables.source import check_cells, plain_name
from wellpowered.io.tables.table import Table, open_table

#: The keys of each tool's columns: the feature, its count, its effective length and its abundance.
QUANTIFIERS = {
    "Salmon": ("name", "numreads", "effectivelength", "tpm"),
    "kallisto": ("targetid", "estcounts", "efflength", "tpm"),
    "RSEM isoforms": ("transcriptid", "expectedcount", "effectivelength", "tpm"),
    "RSEM": ("geneid", "expectedcount", "effectivelength", "tpm"),
}
_GDC_KEYS = ("geneid", "unstranded", "strandedfirst", "strandedsecond")
STRANDS = ("unstranded", "forward", "reverse")
#: Names that the tools choose themselves, in the order in which to prefer them within one folder.
_TOOL_NAMES = (
    r"quant\.sf",
    r"abundance\.tsv",
    r"\.genes\.results",
    r"ReadsPerGene\.out\.tab",
    r"star_gene_counts\.tsv",
    r"\.isoforms\.results",
)
_NEVER_COUNTS = re.compile(
    r"\.(?:summary|log|out|err|stderr|[eo]\d+|stats|json|html?|pdf|png|md|sh|py|r|ya?ml|bam|bai|sam|fastq|fq|fa|gtf|gff3?|h5|wp)$|SJ\.out\.tab$",
    re.IGNORECASE,
)
_STRANDED_SHARE = 0.8
_MOST_FOLDERS = 20_000


@dataclass(frozen=True)
class _Sample:
    tool: str
    ids: np.ndarray
    values: np.ndarray  # features by the tool's columns of numbers
    names: np.ndarray | None = None


def tool_of(table: Table) -> str | None:
    """The tool that wrote this as the file of one sample, if any did."""
    for tool, keys in QUANTIFIERS.items():
        if set(keys) <= set(table.keys[:20]):
            return tool
    if set(_GDC_KEYS) <= set(table.keys[:20]):
        return "GDC"
    if table.names[0] == STAR_ROWS[0] and len(table.used) == 4 and all(map(is_numeral, table.names[1:4])):
        return "STAR"
    if len(table.used) == 2 and _lacks_header(table, table.used[1]):
        return "HTSeq"
    return None


def _lacks_header(table: Table, counts: int) -> bool:
    return is_numeral(table.names[counts]) or ACCESSION.fullmatch(table.names[table.used[0]]) is not None


def _sample_files(folder: Path, has_sheet: bool, notes: list[str]) -> list[Path]:
    files = sorted(_walk(folder))
    for pattern in _TOOL_NAMES:
        if named := [file for file in files if re.search(f"{pattern}$", plain_name(file))]:
            return named
    files = [file for file in files if not _NEVER_COUNTS.search(plain_name(file))]
    # A sheet says itself which files to take.
    if not has_sheet and (others := [file for file in files if not _looks_like_counts(file)]):
        files = sorted(set(files) - set(others))
        notes.append(f"Left out {listing(file.name for file in others)}: not the counts of one sample.")
    if not files:
        raise WellpoweredError(
            f"{folder} holds no files from HTSeq, STAR, featureCounts, Salmon, kallisto, RSEM or 10x. "
            "If the counts are in one table, name that file."
        )
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Files within three levels, through links, as pipelines lay them out."""
    for visited, (parent, folders, names) in enumerate(os.walk(folder, followlinks=True)):
        if visited > _MOST_FOLDERS:
            raise WellpoweredError(f"{folder} holds over {_MOST_FOLDERS:,} folders. Name the one with the counts.")
        is_deep = len(Path(parent).relative_to(folder).parts) >= 3
        folders[:] = [] if is_deep else [name for name in folders if not name.startswith(".")]
        if "run.json" not in names or Path(parent) == folder:  # Our own results are no samples.
            yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _looks_like_counts(file: Path) -> bool:
    try:
        table = open_counts(file)
    except WellpoweredError:
        if file.stat().st_size == 0 or file.suffix == ".gz":  # A failed job or copy must not pass unnoticed.
            raise
        return False
    return tool_of(table) is not None or _count_column(table) is not None


def _count_column(table: Table) -> int | None:
    first = 6 if table.keys[:6] == ["geneid", "chr", "start", "end", "strand", "length"] else 1
    holds_numbers = table.holds_numbers if table.rows else lambda position: is_numeral(table.names[position])
    numeric = list(filter(holds_numbers, table.used[first:]))
    return numeric[0] if len(numeric) == 1 and not table.keys[0].startswith("sample") else None


def read_files(
    path: Path, samples: pd.DataFrame | None, tx2gene: str | Path | None, strand: str | None, na_as_zero: bool
) -> CountTable:
    """Read the file of one sample, or a folder of them."""
    notes: list[str] = []
    folder, files = (path, _sample_files(path, samples is not None, notes)) if path.is_dir() else (path.parent, [path])
    paths = [file.relative_to(folder).as_posix() for file in files]
    if len(files) == 1 and re.match(r"quant\.sf|abundance\.tsv", paths[0]):
        paths = [f"{folder.resolve().name}/{paths[0]}"]
    if samples is None:
        names = short_names(paths)
    else:
        paired = match_samples(samples, paths, "file", str(folder), notes)
        files, names = [files[position] for position in paired], list(paired.values())
    each: Iterator[_Sample] = (_read_sample(file, na_as_zero, notes) for file in files)
    if na_as_zero:
        each = _with_all_genes(list(each), files, notes)
    first = next(each)
    check_cells(folder, len(first.ids), len(files))
    values = np.empty((first.values.shape[1], len(files), len(first.ids)))
    for position, (file, sample) in enumerate(zip(files, chain([first], each), strict=True)):
        values[:, position] = _aligned(sample, file, first, files[0]).T
    values = values.transpose(0, 2, 1)  # The tool's columns, features, samples.
    ids, gene_names, lengths = first.ids, first.names, None
    notes.insert(0, f"Read {plural(len(files), f'{first.tool} file')}.")
    if first.tool == "RSEM":
        counts, lengths = values[:2]
        if empty := (lengths <= 0).any(axis=1).sum():
            notes.append(f"{empty:,} genes have an effective length of 0 in some sample, which was set to 1.")
            lengths = np.where(lengths <= 0, 1.0, lengths)
    elif first.tool in QUANTIFIERS:
        genes = first.names if tx2gene is None else Path(tx2gene)
        if genes is None:
            raise WellpoweredError(
                f"{first.tool} counts transcripts. Give a GTF, or a table of transcript and gene, with tx2gene= or"
                " --tx2gene, to sum them by gene."
            )
        ids, counts, lengths, gene_names = sum_by_gene(ids, values, genes, notes)
    else:
        keep = ~summary_rows(pd.Index(ids, dtype=object), values[0], notes)
        ids, values = ids[keep], values[:, keep]
        gene_names = None if gene_names is None else gene_names[keep]
        counts = values[_strand_column(values, names, strand, notes) if first.tool in ("STAR", "GDC") else 0]
    read = count_table(counts, ids, gene_names, names, str(folder), notes)
    if lengths is None:
        return read
    return replace(read, lengths=pd.DataFrame(lengths, read.counts.index, read.counts.columns))


def _read_sample(file: Path, na_as_zero: bool, notes: list[str]) -> _Sample:
    table = open_counts(file)
    tool = tool_of(table)
    if tool in QUANTIFIERS:
        ids, *numbers = (table.keys.index(key) for key in QUANTIFIERS[tool])
        text = [ids, table.keys.index("geneid")] if tool == "RSEM isoforms" and "geneid" in table.keys else [ids]
    elif tool == "GDC":
        ids, *numbers = map(table.keys.index, _GDC_KEYS)
        text = [ids, *table.called("genename")]
    else:
        column = _count_column(table)
        if tool is None and column is None:
            raise WellpoweredError(
                f"{file} is not the counts of one sample. Move it out of the folder, or name it alone if it is a table"
                " of all samples."
            )
        is_feature_counts = table.keys[:2] == ["geneid", "chr"]
        numbers = [column] if tool is None and column is not None else table.used[1:]
        text = table.used[:2] if tool is None and len(table.used) == 3 and column == table.used[2] else table.used[:1]
        if _lacks_header(table, numbers[0]):
            table = open_table(file, header=False)
        tool = tool or ("featureCounts" if is_feature_counts else "HTSeq")
    cells = table.read(text, numbers, whole=tool not in QUANTIFIERS)
    values = cells.matrix(numbers)
    if na_as_zero and tool not in QUANTIFIERS and (blank := int(np.isnan(values).sum())):
        values = zero_blanks(table, values)
        notes.append(f"Read {plural(blank, 'blank count')} of {file.name} as 0, as asked.")
    if (wrong := ~np.isfinite(values).all(axis=1)).any():
        raise WellpoweredError(
            f"{file} lacks a number on lines {listing(cells.lines[wrong])}. If it is cut short, copy it again."
        )
    return _Sample(tool, cells.text(text[0]), values, cells.text(text[1]) if len(text) > 1 else None)


def _with_all_genes(samples: list[_Sample], files: list[Path], notes: list[str]) -> Iterator[_Sample]:
    """Zeros for the genes that a file lacks, if the files list only those seen. One that lists zeros lacks none."""
    if all(np.array_equal(sample.ids, samples[0].ids) for sample in samples) or not all(map(_lists_seen, samples)):
        yield from samples
        return
    ids, where = np.unique(np.concatenate([sample.ids for sample in samples]), return_index=True)
    ids, where = ids[np.argsort(where)], np.sort(where)
    symbols = [sample.names for sample in samples if sample.names is not None]
    names = np.concatenate(symbols)[where] if len(symbols) == len(samples) else None
    lacking = [len(ids) - len(sample.ids) for sample in samples]
    notes.append(
        f"Read the genes that a file does not list as 0, as asked: up to {max(lacking):,} of {len(ids):,}, in"
        f" {files[int(np.argmax(lacking))].name}."
    )
    index = pd.Index(ids)
    for sample in samples:
        values = np.zeros((len(ids), sample.values.shape[1]))
        values[index.get_indexer(sample.ids)] = sample.values
        yield _Sample(sample.tool, ids, values, names)


def _lists_seen(sample: _Sample) -> bool:
    zeros = sample.ids[~sample.values.any(axis=1)]
    are_summaries = all(name.startswith("__") for name in zeros)
    return sample.tool not in QUANTIFIERS and are_summaries and pd.Index(sample.ids).is_unique


def _aligned(sample: _Sample, file: Path, first: _Sample, first_file: Path) -> np.ndarray:
    if sample.tool != first.tool:
        raise WellpoweredError(
            f"{first_file} is from {first.tool}, but {file} is from {sample.tool}. Count all samples with one tool."
        )
    if np.array_equal(sample.ids, first.ids):
        return sample.values
    ids, wanted = pd.Index(sample.ids), pd.Index(first.ids)
    odd = ids.symmetric_difference(wanted).union(ids[ids.duplicated()]).union(wanted[wanted.duplicated()])
    if len(odd):
        remedy = "Count all samples against one annotation, and check that no file is cut short."
        if _lists_seen(sample) and _lists_seen(first):
            remedy += " If each file lists only the genes seen, add --na-as-zero (na_as_zero=True in Python)."
        raise WellpoweredError(
            f"{file} and {first_file} do not list the same features: they differ in {listing(odd, 4)}. {remedy}"
        )
    return sample.values[ids.get_indexer(wanted)]


def _strand_column(values: np.ndarray, names: list[str], strand: str | None, notes: list[str]) -> int:
    """A stranded library puts nearly all its reads in one of STAR's last two columns; an unstranded one, half."""
    _, forward, reverse = values.sum(axis=1)
    share = (forward + 0.5) / (forward + reverse + 1)
    kinds = np.select([share >= _STRANDED_SHARE, share <= 1 - _STRANDED_SHARE], [1, 2], 0)
    seen = " to ".join(dict.fromkeys(f"{each:.0%}" for each in (share.min(), share.max())))
    kinds_seen = np.unique(kinds[forward + reverse > 0])
    if strand is None and kinds_seen.size > 1:
        groups = "; ".join(
            f"{listing(np.array(names, object)[kinds == kind], 4)} look {STRANDS[kind]}" for kind in kinds_seen
        )
        raise WellpoweredError(
            f"The samples differ in strandedness: {groups}. Choose a column with strand= or --strand; unstranded is"
            " valid for all."
        )
    column = int(kinds_seen.max(initial=0)) if strand is None else STRANDS.index(strand)
    notes.append(
        f"Used STAR's {STRANDS[column]} counts{', as asked' * (strand is not None)}: {seen} of"
        " reads are on the forward strand."
    )
    return column
