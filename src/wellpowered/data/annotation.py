"""What a table of annotation says of genes. Its columns are told apart by their contents as well as their headers."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check
from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.results import with_checks
from wellpowered.data.labels import as_text, key, narrow
from wellpowered.data.matrix.features import ACCESSION, JUDGED_NAMES, SYMBOL, SYMBOL_HEADERS
from wellpowered.data.tables import TableLike, as_frame

FACTS = ("gene_name", "description", "chromosome")
BLANKS = ("NA", "N/A", "n/a", "#N/A", "nan", "NaN", "None", "NULL", "null", "-", ".", "---")
_VERSIONED = re.compile(r"(ENS[A-Z]*\d+|[NX][MR]_\d+|FBgn\d+|WBGene\d+)\.\d+(_\d+)?")
_FORMATTED = re.compile(r"(\d+|\d{1,3}(?:[,.\s]\d{3})+)(?:\.0)?")
_SCIENTIFIC = re.compile(r"\d(?:\.(\d+))?[eE]\+0?(\d)")
_CHROMOSOME = re.compile(r"(?i:chr)?(?:\d{1,2}|[XYZW]|MT?|Mito|[IVX]{1,4}|[23][LR])")
_CHROMOSOME_HEADER = re.compile(r"(?:gene|tx)?chr(?:om(?:osome)?)?(?:scaffold)?(?:name)?|seq(?:names?|id)")
_DESCRIPTION_HEADER = re.compile(r"description|fullname|product|title")
_NUMBER_ID_HEADER = re.compile(r"entrez|ncbi|id$|^gene$|^index$|^column\d+$")
#: Columns whose values could pass for names of genes.
_OTHER_HEADER = re.compile(r"type|strand|source|band|location|synonym|alias|tax")


def plain_id(name: str) -> str:
    """An id without its version, or a number as an id has it: 7157.0 and 7,157 as 7157. AC004556.1 stays as it is."""
    if name[:1].isdecimal():
        if number := _FORMATTED.fullmatch(name):
            return re.sub(r"\D", "", narrow(number[1]))
        # 7.157E+03 has all its digits, as R's 1e+05 has. 7.16E+03 has lost one, and would be another gene.
        number = _SCIENTIFIC.fullmatch(name)
        if number and (not number[1] or len(number[1]) >= int(number[2])) and float(name).is_integer():
            return str(int(float(name)))
    found = _VERSIONED.fullmatch(name) if "." in name else None
    return found[1] if found else name


def tidy_annotation(table: TableLike) -> pd.DataFrame:
    """The columns of ids, then those of FACTS that the table has, all as text with blanks empty."""
    frame = as_frame(table, "annotation")
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {str(name): _texts(column) for name, column in frame.items()}
    some = {name: _some(column) for name, column in columns.items() if any(column)}
    by_header = sorted(some, key=lambda name: (*SYMBOL_HEADERS, key(name)).index(key(name)))
    kinds = {name: _kind(key(name), some[name]) for name in by_header}
    facts = {fact: name for fact in FACTS for name in reversed(by_header) if kinds[name] == fact}
    # A second column of names, such as yeast's systematic ones, serves as ids.
    ids = [name for name in some if kinds[name] in ("id", "gene_name") and name != facts.get("gene_name")]
    if not ids and "gene_name" not in facts:
        raise WellpoweredError(
            f"No column of the annotation holds ids or symbols of genes: it has {listing(columns)}. It needs a row a"
            " gene, with columns such as gene_id and gene_name."
        )
    chosen = {f"{name}_id" if name in FACTS else name: name for name in ids} | facts
    return pd.DataFrame({title: columns[name] for title, name in chosen.items()}, dtype=object)


def link(genes: Iterable[object], annotation: pd.DataFrame) -> pd.DataFrame:
    """The rows of a tidy annotation that are about these genes, indexed by the place of the gene.

    The column that knows most of the genes decides. A gene may have several rows, and a row several genes.
    """
    given = [as_text(gene) for gene in genes]
    wanted = pd.Series([plain_id(gene) for gene in given], dtype=object)
    ids = {name: annotation[name].map(plain_id) for name in naming_columns(annotation)}
    found = {name: int(wanted.isin(column[column != ""]).sum()) for name, column in ids.items()}
    best = max(found, key=found.__getitem__)
    if not found[best]:
        examples = "; ".join(f"{name}: {listing(column[column != ''][:2])}" for name, column in ids.items())
        raise WellpoweredError(
            f"None of the genes, such as {listing(given[:3])}, is in the annotation ({examples}). Use an annotation of"
            " the same species, with the kind of id that the counts have."
        )
    rows = pd.DataFrame({"id": ids[best].to_numpy(), "row": np.arange(len(annotation))})
    pairs = wanted.rename("id").reset_index().merge(rows[rows["id"] != ""], on="id")
    return annotation.iloc[pairs["row"].to_numpy()].set_axis(pairs["index"].to_numpy())


def annotate(genes: Iterable[object], annotation: TableLike) -> pd.DataFrame:
    """A row for each of the genes: gene_name, description, chromosome and ids, as far as known; else empty text."""
    index = pd.Index(list(genes), name="gene")
    linked = link(index, tidy_annotation(annotation))
    first = linked.mask(linked == "").groupby(level=0).first()
    order = [*(name for name in FACTS if name in first), *(name for name in first if name not in FACTS)]
    table = first[order].reindex(range(len(index))).astype(object)
    table = table.where(table.notna(), "").set_axis(index)
    message = f"The annotation knows {len(first):,} of {plural(len(index), 'gene')}."
    is_enough = 2 * len(first) >= len(index)
    remedy = "" if is_enough else " Check that it is for the same species and kind of id."
    return with_checks(table, [Check.of("annotation", is_enough, message + remedy)])


def naming_columns(annotation: pd.DataFrame) -> list[str]:
    """The columns of a tidy annotation by which a gene can be called."""
    return [name for name in annotation.columns if name not in ("description", "chromosome")]


def _texts(column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    texts = np.array([*map(as_text, distinct.tolist()), ""], object)
    texts[:] = [plain_id(text) if text[:1].isdecimal() else text for text in texts]
    texts[pd.Index(texts, dtype=object).isin(BLANKS)] = ""
    return texts[codes]


def _some(column: np.ndarray) -> list[str]:
    filled = column[column != ""]
    return filled[:: len(filled) // JUDGED_NAMES + 1].tolist()


def _kind(header: str, values: list[str]) -> str | None:
    """One of FACTS, "id", or None for a column of no use."""

    def share(pattern: re.Pattern[str] | str) -> float:
        return sum(bool(re.fullmatch(pattern, value)) for value in values) / len(values)

    if _CHROMOSOME_HEADER.fullmatch(header):
        return "chromosome"
    if _DESCRIPTION_HEADER.search(header):
        return "description"
    if _OTHER_HEADER.search(header):
        return None
    if share(ACCESSION) > 0.9:
        return "id"
    if share(_FORMATTED) + share(_SCIENTIFIC) > 0.9:
        return "id" if _NUMBER_ID_HEADER.search(header) else None
    if share(_CHROMOSOME) > 0.7 and header not in SYMBOL_HEADERS:
        return "chromosome"
    if share(r".+ .+") > 0.5:  # Bioconductor calls a description GENENAME.
        return "description"
    if header.endswith("id"):
        return "id"
    is_varied = len(set(values)) > 0.5 * len(values)
    return "gene_name" if header in SYMBOL_HEADERS or (is_varied and share(SYMBOL) > 0.9) else None
