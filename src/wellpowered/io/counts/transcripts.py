"""From transcripts to genes, with the average lengths of Soneson, Love and Robinson (2015).

A gene's length in a sample is the mean of its transcripts' effective lengths, weighted by abundance. Where it
has no abundance, it is the geometric mean over the samples where it has; and where no sample has, the plain
mean over its transcripts and the samples.
"""

import re
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.data.bulk.identity import GENE_ID_KEYS, GENE_NAME_KEYS, are_accessions
from wellpowered.io.counts.gtf import is_annotation_file, read_gtf
from wellpowered.io.tables.numerals import count
from wellpowered.io.tables.source import read_bytes
from wellpowered.io.tables.table import Table, open_table

_TRANSCRIPT_KEYS = (
    "txname",
    "transcriptid",
    "txid",
    "tx",
    "transcript",
    "targetid",
    "ensembltranscriptid",
    "transcriptstableid",
    "transcriptstableidversion",
    "ensembltranscriptidversion",
)
#: What to ignore in the names of transcripts, in turn, while too few match.
_ENDINGS = {r"\|.*": "what follows a | in their names", r"(?:\.\d+)?(?:\|.*)?$": "their version numbers"}
_ENOUGH_MATCHED = 0.8
_MOST_READS_LOST = 0.5

#: Transcripts, their genes, and those genes' symbols.
_Links: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def sum_by_gene(
    transcripts: np.ndarray, values: np.ndarray, genes: Path | np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Gene ids in sorted order, counts, lengths and gene names. `genes` is a tx2gene file or each transcript's gene."""
    counts, lengths, abundance = values
    names = None
    if isinstance(genes, Path):
        path = genes
        genes, names = _look_up(transcripts, path, notes)
        if not (known := genes != "").all():
            lost = counts[~known].sum() / max(counts.sum(), 1)
            what = (
                f"{plural(int((~known).sum()), 'transcript')} with {lost:.1%} of the reads, such as"
                f" {listing(transcripts[~known][:3])}"
            )
            if lost > _MOST_READS_LOST or not known.any():
                raise WellpoweredError(f"{path} lacks {what}. Use the annotation that the index was built from.")
            notes.append(f"Left out {what}, which {path} does not list.")
            genes, counts, lengths, abundance = genes[known], counts[known], lengths[known], abundance[known]
            names = None if names is None else names[known]
    codes, ids = pd.factorize(genes, sort=True)

    def total(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(codes, column) for column in values.T])

    weight = total(abundance)
    average = np.divide(total(abundance * lengths), weight, out=np.zeros_like(weight), where=weight > 0)
    measured = average > 0
    geometric = np.exp(np.log(np.where(measured, average, 1)).sum(axis=1) / np.maximum(measured.sum(axis=1), 1))
    plain = np.bincount(codes, lengths.mean(axis=1)) / np.bincount(codes)
    stand_in = np.where(measured.any(axis=1), geometric, np.where(plain > 0, plain, 1))
    notes.append(
        f"Summed {plural(len(codes), 'transcript')} into {plural(len(ids), 'gene')}, with average lengths as offsets."
    )
    gene_names = None if names is None else names[np.unique(codes, return_index=True)[1]]
    return ids, total(counts), np.where(measured, average, stand_in[:, None]), gene_names


def _look_up(transcripts: np.ndarray, path: Path, notes: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """Each transcript's gene, blank if it has none, and that gene's name if the table gives names."""
    data = read_bytes(path)
    listed, genes, symbols = (_from_gtf if is_annotation_file(data) else partial(_from_table, transcripts))(path, data)
    pairs = pd.DataFrame({"transcript": listed, "gene": genes}).drop_duplicates()
    if len(clash := pairs["transcript"][pairs["transcript"].duplicated()]):
        raise WellpoweredError(
            f"{path} gives {listing(clash.unique(), 3)} more than one gene. "
            "Put transcripts in its first column and genes in its second, with one gene for each transcript."
        )
    rows = _rows_of(transcripts, pairs)
    for ending, what in _ENDINGS.items():
        if (rows >= 0).mean() > _ENOUGH_MATCHED:
            break
        wanted, known = (
            pc.replace_substring_regex(pa.array(names), ending, "").to_pandas().to_numpy()
            for names in (transcripts, pairs["transcript"])
        )
        looser = _rows_of(
            wanted, pairs.assign(transcript=known).drop_duplicates().drop_duplicates("transcript", keep=False)
        )
        if (looser >= 0).sum() > (rows >= 0).sum():
            rows = np.where(rows >= 0, rows, looser)
            notes.append(f"Transcripts were matched to {path} without {what}.")
    return np.append(genes, "")[rows], None if symbols is None else np.append(symbols, "")[rows]


def _from_gtf(path: Path, data: bytes) -> _Links:
    annotation = read_gtf(path, data)
    genes = annotation.transcripts
    symbols = annotation.genes["gene_name"].reindex(genes).fillna("").to_numpy(object)
    return genes.index.to_numpy(object), genes.to_numpy(object), symbols if any(symbols) else None


def _from_table(transcripts: np.ndarray, path: Path, data: bytes) -> _Links:
    table = open_table(path, (*_TRANSCRIPT_KEYS, *GENE_ID_KEYS), data=data)
    sources, ids, names = (table.called(*keys) for keys in (_TRANSCRIPT_KEYS, GENE_ID_KEYS, GENE_NAME_KEYS))
    used = [position for position in table.used if not table.holds_row_numbers(position)]
    if not (sources or ids or names):  # The first row may be data; as a header it matches no transcript.
        table = open_table(path, header=False, data=data)
        used = [position for position in used if position in table.used]
    if len(used) < 2:
        raise WellpoweredError(f"{path} needs two columns: the transcript, then its gene.")
    source = _transcript_column(
        table, sources or [each for each in used if each not in (*ids, *names)] or used, transcripts
    )
    unnamed = [each for each in used if each not in (source, *sources, *ids, *names)]
    # Symbols repeat between genes and are missing for many, so they are the last choice.
    sure = [each for each in (*ids, *unnamed) if re.search("gene.*id", table.keys[each])]
    likely = [each for each in (*ids, *unnamed[:2]) if are_accessions(table.sample(each))]
    target = next(each for each in (*sure, *likely, *ids, *names, *unnamed, *used) if each != source)
    spare = unnamed if len(used) == 3 and not any(table.names) else [each for each in ids if table.keys[each] == "gene"]
    symbol = next((each for each in (*names, *spare) if each != target), None)
    cells = table.read([source, target] if symbol is None else [source, target, symbol])
    return cells.text(source), cells.text(target), None if symbol is None else cells.text(symbol)


def _transcript_column(table: Table, columns: list[int], transcripts: np.ndarray) -> int:
    """The column whose first rows name most of the quantified transcripts: as they are, or else without endings."""
    if len(columns) > 1:
        quantified, heads = pa.array(transcripts), [pa.array(table.sample(each), pa.string()) for each in columns]
        for ending in (None, *_ENDINGS):
            known, *tried = (
                names if ending is None else pc.replace_substring_regex(names, ending, "")
                for names in (quantified, *heads)
            )
            if any(matches := [count(pc.is_in(known, names)) for names in tried]):
                return columns[int(np.argmax(matches))]
    return columns[0]


def _rows_of(transcripts: np.ndarray, pairs: pd.DataFrame) -> np.ndarray:
    return np.append(pairs.index, -1)[pd.Index(pairs["transcript"]).get_indexer(transcripts)]
