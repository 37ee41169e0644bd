"""What a table of features, such as an AnnData's `var`, says of them: their symbols, ids and kinds."""

import re

import numpy as np
import pandas as pd

from wellpowered.data.labels import as_text
from wellpowered.data.names import as_texts

#: Headers of symbols, in lower case and without punctuation, the most telling first.
SYMBOL_HEADERS = (
    "genename", "genesymbol", "genesymbols", "symbol", "symbols", "featurename", "genenames", "hgncsymbol", "mgisymbol",
    "externalgenename", "geneshortname", "gene", "genes", "name", "features",
)  # fmt: skip
ID_HEADERS = ("geneids", "geneid", "ensemblid", "ensemblgeneid", "ensembl", "featureid", "accession", "id")
#: Ensembl, FlyBase, WormBase, TAIR, RefSeq and HGNC, after any prefix for the genome.
ACCESSION = re.compile(r"(?:\w+_)?(?:ENS[A-Z]*\d{6,}|FBgn\d+|WBGene\d+|AT[1-5CM]G\d{5}|[NX][MR]_\d+|HGNC:\d+)[\w.-]*")
SYMBOL = re.compile(r"(?!chr\w+[:-]\d)(?=.*[A-Za-z])[\w.:@()/'-]{1,25}")
JUDGED_NAMES = 100
BLANKS = ("", "NA", "nan", "None")
#: What a column of kinds calls genes and other features, spelled as the headers above.
GENE_KINDS = ("geneexpression", "gex", "rna", "gene", "genes", "mrna", "expression")
OTHER_KINDS = (
    "antibodycapture", "antibody", "adt", "protein", "prot", "hto", "multiplexingcapture", "antigencapture",
    "crisprguidecapture", "peaks", "peak", "atac",
)  # fmt: skip
MOST_KINDS = 8
#: Where no column gives the kinds: text that is quick to search all names for, and the pattern of such a name.
KINDS_BY_NAME = {
    "Peaks": ((":", "\nchr"), re.compile(r"^(?:chr\w+[:_-]|[\w.]+:)\d+[-_]\d+$")),
    "Antibody Capture": (
        ("TotalSeq", "\nADT-", "\nADT_", "\nadt", "-ADT", "_ADT", ".ADT", "\nHTO", "\nHashtag"),
        re.compile(r"TotalSeq|^(?:ADT|adt)[-_]|[-_.]ADT$|^(?:HTO|Hashtag)[-_ ]?(?:\d+|[A-Z])$"),
    ),
}
FEWEST_GENES = 10


def symbols_of(var: pd.DataFrame) -> pd.Series | None:
    """The symbol of each feature, blank where it has none. None unless a column adds them to the index."""
    columns = _text_columns(var, SYMBOL_HEADERS)
    is_indexed_by_id = bool(columns) and (_share(var.index, ACCESSION) > 0.5 or _share(var.index, r"\d+") > 0.9)
    for name, is_usual in columns.items():
        if _share(var[name], ACCESSION) > 0.9:  # Genes without a symbol often repeat their id, but never all do.
            continue
        if is_usual or (is_indexed_by_id and _mostly_differ(var[name]) and _share(var[name], SYMBOL) > 0.9):
            symbols = _texts(var[name]).rename("gene_name")
            return None if not any(symbols) or _is_index(symbols) else symbols
    return None


def ids_of(var: pd.DataFrame) -> pd.Series | None:
    """The id of each feature, if a column adds them to the index."""
    for name, is_usual in _text_columns(var, ID_HEADERS).items():
        if _mostly_differ(var[name]) and (is_usual or _share(var[name], ACCESSION) > 0.9):
            ids = _texts(var[name]).rename("gene_id")
            return None if _is_index(ids) else ids
    return None


def header_key(name: object) -> str:
    return re.sub(r"[^a-z0-9]", "", str(name).casefold())


def _text_columns(var: pd.DataFrame, usual: tuple[str, ...]) -> dict[str, bool]:
    """Whether each has a `usual` header. Those that do come first."""
    names = [name for name, kind in var.dtypes[~var.columns.duplicated(keep=False)].items() if kind.kind in "OUT"]
    first = {name: True for key in usual for name in names if header_key(name) == key}
    return first | {name: False for name in names if name not in first}


def _texts(column: pd.Series) -> pd.Series:
    texts = pd.Series(as_texts(pd.Index(column.to_numpy(object), dtype=object)), column.index, object)
    return texts.mask(texts.isin(BLANKS), "")


def _is_index(names: pd.Series) -> bool:
    return names.iloc[0] == names.index[0] and names.tolist() == names.index.tolist()


def _some(names: pd.Series | pd.Index) -> list[str]:
    """Names from all along the list, without blanks."""
    spread = map(as_text, names.array[:: len(names) // JUDGED_NAMES + 1].tolist())
    return [name for name in spread if name not in BLANKS]


def _share(names: pd.Series | pd.Index, pattern: re.Pattern[str] | str) -> float:
    some = _some(names)
    return sum(bool(re.fullmatch(pattern, name)) for name in some) / max(len(some), 1)


def _mostly_differ(names: pd.Series) -> bool:
    some = _some(names)
    return len(set(some)) > 0.8 * len(some)


def other_features(var: pd.DataFrame) -> pd.Series:
    """The kind of each feature that is no gene, by position. It is empty if there are no genes to tell them from."""
    for name in _text_columns(var, ()):
        if var[name].iloc[:50].nunique() > MOST_KINDS:
            continue
        codes, kinds = pd.factorize(var[name])
        keys = [header_key(kind) for kind in kinds] if len(kinds) <= MOST_KINDS else []
        # Beside Cell Ranger's own word for genes, any other kind is not one.
        is_other = [key in OTHER_KINDS or ("geneexpression" in keys and key not in (*GENE_KINDS, "")) for key in keys]
        if any(is_other) and set(keys) & set(GENE_KINDS):
            places = np.flatnonzero(np.append(is_other, False)[codes])
            return pd.Series(np.asarray(kinds, object)[codes[places]], places)
    names = var.index.tolist() if var.index.inferred_type == "string" and not var.index.hasnans else []
    text, kinds_by_place = "\n".join(["", *names]), dict[int, str]()
    for kind, (signs, pattern) in KINDS_BY_NAME.items():
        if any(sign in text for sign in signs):
            kinds_by_place |= {place: kind for place, name in enumerate(names) if pattern.search(name)}
    found = pd.Series(kinds_by_place, dtype=object).sort_index()
    return found if len(names) - len(found) >= FEWEST_GENES else found.iloc[:0]
