"""The table of cycle genes, and where its genes are in a matrix."""

import re
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing
from wellpowered.cycle.em.basis import TURN
from wellpowered.data.labels import as_numbers
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.tables import TableLike, is_table, named_rows

#: The built-in table where it applies, a table of the user's, or none.
Reference: TypeAlias = Literal["auto"] | TableLike | None

#: A reference needs this many of its cycle genes, and the built-in one is not chosen unasked for fewer than the second.
FEWEST_GENES, FEWEST_UNASKED = 12, 20
#: The genes must not all peak together or opposite: the lesser axis of their peaks, over the greater.
LEAST_ROUNDNESS = 0.03
#: For the columns that a user's table may lack. Without a baseline, each gene's comes from the data.
DEFAULTS = {"strength": 0.6, "peak_sd": 0.5, "strength_sd": 0.3, "baseline": np.nan, "baseline_sd": 0.8}
CUTS = ["s_begins", "g2m_begins"]
#: A genome's name before a gene's, as in a mixed-species run, and the version after an Ensembl id.
DECORATION = re.compile(r"^(?:GRC[HM]\d+|HG\d+|MM\d+)_+|(?<=\d{11})\.\d+$")


class Matched(NamedTuple):
    """The rows of a reference that a matrix has, in the reference's order, each with its `column`."""

    cycling: pd.DataFrame
    steady: pd.DataFrame
    #: The angles at which G1, S and G2M begin.
    arcs: np.ndarray


@cache
def _shipped(name: str) -> pd.DataFrame:
    with files(__package__).joinpath(name).open(encoding="utf-8") as file:
        return pd.read_csv(file, index_col="gene")


@cache
def _synonyms() -> dict[str, list[str]]:
    return _shipped("names.csv")["names"].dropna().str.split().to_dict()


def reference_table() -> pd.DataFrame:
    """The built-in reference, a row a gene. A table of your own needs the genes as its index, and `peak`.

    peak, peak_sd: the angle at which the gene is highest, in radians from the start of G1.
    strength, strength_sd: the amplitude of its natural log. Genes of strength 0 are steady, and measure depth.
    baseline, baseline_sd: its mean natural log round the cycle, on any scale that all rows share.
    s_begins, g2m_begins: where the circle is cut; the same in every row.
    """
    return _shipped("genes.csv").copy()


def _checked(reference: object) -> pd.DataFrame:
    if not is_table(reference):
        raise WellpoweredError('Give reference as "auto", None, or a table like wp.cycle.reference_table().')
    given = named_rows(reference, "The reference", ("gene",))
    if "peak" not in given:
        raise WellpoweredError(f"The reference needs a column peak, in radians. It has {listing(given.columns)}.")
    lacking = [name for name in CUTS if name not in given]
    defaults = DEFAULTS | {name: _shipped("genes.csv")[name].iloc[0] for name in lacking}
    numbers = {name: as_numbers(given[name]) for name in ("peak", *DEFAULTS, *CUTS) if name in given}
    table = pd.DataFrame(numbers, given.index).reindex(columns=["peak", *DEFAULTS, *CUTS]).fillna(defaults)
    table.loc[table["strength"] == 0, "peak"] = 0.0
    sound = (table["peak"].abs() <= TURN + 1e-3) & table["strength"].between(0, 5) & ~np.isinf(table).any(axis=1)
    if not (sound := sound & (table.filter(like="_sd") >= 0).all(axis=1)).all():
        raise WellpoweredError(
            f"The reference is wrong for {listing(table.index[~sound], 3)}. Each gene needs a peak in radians, from 0"
            " to 2 pi. A strength must be from 0 to 5, and an sd must not be negative."
        )
    cuts = table[CUTS].drop_duplicates().to_numpy()
    if len(cuts) != 1 or not 0 < cuts[0, 0] < cuts[0, 1] < TURN:
        raise WellpoweredError("The reference needs 0 < s_begins < g2m_begins < 2 pi, the same in every row.")
    return table


def _keys(names: pd.Index | pd.Series) -> list[str]:
    keys = map(str.upper, map(str.strip, map(str, names.tolist())))
    return [DECORATION.sub("", key) if "_" in key or "." in key else key for key in keys]


def find_genes(genes: pd.Index, table: Labelled) -> np.ndarray:
    """Each gene's column, or -1: by its own name if possible, or else by an id, an old symbol or the mouse's."""
    columns: dict[str, int] = {}
    for names in (*table.aliases, table.features):
        columns |= dict(zip(_keys(names)[::-1], range(len(names) - 1, -1, -1), strict=True))
    keys, synonyms = _keys(genes), _synonyms()
    found = [columns.get(key, -1) for key in keys]
    for row, key in enumerate(keys):
        if found[row] < 0 and not columns.keys().isdisjoint(names_of_gene := synonyms.get(key, [])):
            found[row] = next(columns[name] for name in names_of_gene if name in columns)
    return np.where(pd.Index(found).duplicated(), -1, found)


def match(reference: Reference, table: Labelled, among: pd.Index | None = None) -> Matched | None:
    """None if the built-in table does not apply. Only the features `among` these may place the cells."""
    if reference is None:
        return None
    is_own = not (isinstance(reference, str) and reference == "auto")
    if not is_own and len(table.features) < FEWEST_UNASKED:
        return None
    genes = _checked(reference) if is_own else reference_table()
    genes["column"] = find_genes(genes.index, table)
    found = genes[genes["column"] >= 0]
    cycling = found[found["strength"] > 0]
    if among is not None:
        cycling = cycling[table.features[cycling["column"]].isin(among)]
    if can_place(cycling) and (is_own or len(cycling) >= FEWEST_UNASKED):
        return Matched(cycling, found[found["strength"] == 0], np.array([0.0, *genes[CUTS].iloc[0]]))
    if is_own:
        raise WellpoweredError(
            f"The data have {len(cycling)} of the reference's cycle genes, and at least {FEWEST_GENES} are needed, with"
            f" peaks in different phases. It has names such as {listing(genes.index[:3])}, and the data"
            f" {listing(table.features[:3])}."
        )
    return None


def waves_of(genes: pd.DataFrame) -> np.ndarray:
    """(gene, 2): the coefficients of the cosine and the sine of the angle."""
    peak = genes["peak"].to_numpy()
    return genes["strength"].to_numpy()[:, None] * np.column_stack([np.cos(peak), np.sin(peak)])


def can_place(genes: pd.DataFrame) -> bool:
    if len(genes) < FEWEST_GENES:
        return False
    lesser, greater = np.linalg.eigvalsh(waves_of(genes).T @ waves_of(genes))
    return bool(lesser >= LEAST_ROUNDNESS * greater)
