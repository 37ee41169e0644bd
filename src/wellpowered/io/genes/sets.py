"""Gene sets from a GMT file, or from a table with a row for each set and gene."""

import re
from collections import Counter
from pathlib import Path

from wellpowered.core.errors import WellpoweredError, listing
from wellpowered.data.annotation import BLANKS, plain_id
from wellpowered.data.labels import key, narrow
from wellpowered.io.tables import shape, source
from wellpowered.io.tables.table import Table, open_table

SET_HEADERS = (
    "gsname", "geneset", "genesetname", "setname", "set", "pathway", "pathwayname", "term", "termname", "signature",
    "module", "source", "goid", "go", "ont", "category", "celltype",
)  # fmt: skip
GENE_HEADERS = (
    "genesymbol", "symbol", "gene", "genes", "genename", "geneid", "target", "member", "ensembl", "ensemblgene",
    "ensemblid", "ensemblgeneid", "entrez", "entrezid", "entrezgene", "ncbigene",
)  # fmt: skip
#: A spelling of a set with no more genes than this is a slip, if a larger set has the same name in another.
_MOST_SLIPS = 2
_BETWEEN_GENES = re.compile(r"\s*[,;|]\s*")


def read_gene_sets(path: str | Path, *, sheet: str | None = None) -> dict[str, list[str]]:
    """{name of a set: its genes}, for `wp.de.gene_sets`.

    The file is in GMT form (a line a set: its name, a description, then its genes, with tabs between), or is a table
    with a column of sets and a column of genes. `sheet` names a sheet of a workbook.
    """
    path = Path(path)
    data = source.read_bytes(path)
    is_text = not data.startswith((source.ZIP, source.OLD_EXCEL, source.PARQUET, source.HDF5, *source.R_DATA))
    lines = re.split(r"\r\n|\r|\n", source.as_utf8(path, data).decode()) if is_text and sheet is None else []
    if _is_gmt(path, lines):
        return _from_gmt(path, lines)
    expected = (*SET_HEADERS, *GENE_HEADERS)
    table = open_table(path, expected, sheet=sheet, data=data)
    if not table.called(*expected) and not _has_header(table):
        table = open_table(path, sheet=sheet, header=False, data=data)
    return _from_table(table)


def _is_gmt(path: Path, lines: list[str]) -> bool:
    """By its name, or by lines of tabs that have no header and are longer than a table of pairs has them."""
    rows = [line.rstrip().split("\t") for line in lines[: shape.HEAD_LINES] if line.strip() and line[0] != "#"]
    if max(map(len, rows), default=0) < 3:
        return False
    has_header = any(len(row) < 30 and set(GENE_HEADERS) & set(map(key, row)) for row in rows[:5])
    is_listed_once = len({row[0] for row in rows}) == len(rows)
    return not has_header and (is_listed_once or source.plain_name(path).lower().endswith(".gmt"))


def _from_gmt(path: Path, lines: list[str]) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        name, *rest = shape.split(line, "\t") or [""]
        # Enrichr writes a weight after each gene.
        cells = [cell.partition(",")[0] for cell in rest[1:]] if line.count(",") > 1 else rest[1:]
        genes = list(dict.fromkeys(filter(None, cells)))
        if name.startswith("#") or not any(rest):
            continue
        if not name:
            raise WellpoweredError(f"Line {number} of {path} has no name for its set. Add one, or delete the line.")
        if set(sets.setdefault(name, genes)) != set(genes):
            raise WellpoweredError(f"Line {number} of {path} gives a second set called {name!r}. Rename one.")
    return sets


def _has_header(table: Table) -> bool:
    """Whether the first row is plain words, unlike symbols and ids, that do not come again below."""
    cells = {each: table.names[each] for each in table.used}
    are_words = all(re.fullmatch(r"[VX]\d|\D*[a-z]\D*|", cell) for cell in cells.values())
    return are_words and not any(cell in table.sample(each) for each, cell in cells.items())


def _from_table(table: Table) -> dict[str, list[str]]:
    used = [each for each in table.used if not (len(table.used) > 2 and table.holds_row_numbers(each))]
    sets, genes = table.find(*SET_HEADERS), table.find(*GENE_HEADERS)
    if len(used) != 2 and (sets is None or genes is None):
        raise WellpoweredError(
            f"{table.label} is neither a GMT file, with tabs between a set's name, description and genes, nor a table"
            f" of sets and genes: it has {listing(map(table.name, used))}. Call two columns 'set' and 'gene'."
        )
    frame = table.frame(only=used if sets is None or genes is None else [sets, genes])
    names, members = (frame.iloc[:, each].fillna("") for each in (0, 1))
    if sets is None and genes is None:
        is_reversed = names.nunique() > members.nunique()
    else:
        is_reversed = (sets is None and genes == used[0]) or (genes is None and sets == used[1])
    if is_reversed:
        names, members = members, names
    is_listed = ~members.isin(["", *BLANKS])
    if len(nameless := frame.index[is_listed & (names == "")]):
        raise WellpoweredError(f"{table.label} has a gene but no set on line {listing(nameless)}. Fill in each row.")
    cells = members[is_listed].tolist()
    if names.duplicated().any() and all(plain_id(cell).isdecimal() for cell in cells):  # 20,013 is one Entrez id.
        cells = list(map(plain_id, cells))
    pairs = [
        (name, gene)
        for name, cell in zip(names[is_listed].tolist(), cells, strict=True)
        for gene in _BETWEEN_GENES.split(cell)
        if gene
    ]
    meant = _meant_names(Counter(name for name, _ in pairs))
    found: dict[str, dict[str, None]] = {}
    for name, gene in pairs:
        found.setdefault(meant[name], {})[gene] = None
    if not found:
        raise WellpoweredError(f"{table.label} lists no genes. Check that it was exported whole.")
    return {name: list(each) for name, each in found.items()}


def _meant_names(sizes: Counter[str]) -> dict[str, str]:
    """Apoptosis and APOPTOSIS may be the sets of two collections, so only a stray row or two joins the other."""
    largest: dict[str, str] = {}
    meant = {}
    for name, size in sizes.most_common():
        first = largest.setdefault(narrow(name).casefold().rstrip("."), name)
        meant[name] = first if size <= _MOST_SLIPS < sizes[first] else name
    return meant
