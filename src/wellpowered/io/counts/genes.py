"""The names of genes: repeats, and what Excel does to them."""

import re

import numpy as np
import pandas as pd

from wellpowered.core.errors import listing
from wellpowered.data.names import unique_genes

_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|sep|o[ck]t|nov|de[cz])[a-z]?"
_DATE = re.compile(
    rf"^(?:\d\d?[-. /] ?{_MONTH}(?:[-. /]\d+)?|(?:Mar|Sep|Oct|Dec|Feb|Nov|Apr)-\d\d|\d{{4}}-\d\d-\d\d(?:["
    r" T][\d:]+)?|\d\d?[/.]\d\d?[/.]\d{2,4}|\d\.\d+E\+\d\d)$",
    re.IGNORECASE | re.MULTILINE,
)
# A pattern that starts with a fixed character is searched for several times as fast.
_STARTS_LIKE_A_DATE = re.compile(r"\n((?:\d|[A-Za-z]{3}-).*)")
_DAY_NUMBER = re.compile(r"^(?:3[6-9]|4[0-9])\d{3}$", re.MULTILINE)


def gene_index(names: np.ndarray | list[str], notes: list[str]) -> pd.Index:
    """An index of genes in which repeated names are numbered, with notes on those and on names that are dates."""
    index = pd.Index(names, dtype=object, name="gene")
    text = "\n".join(names)
    suspects = "\n".join(_STARTS_LIKE_A_DATE.findall(f"\n{text}"))
    dates, days = _DATE.findall(suspects), _DAY_NUMBER.findall(suspects)
    if 0 < len(days) <= 40 and 10 * sum(map(str.isdecimal, names)) < len(index):
        dates += days
    if dates:
        notes.append(
            f"The gene names {listing(dict.fromkeys(dates), 30)} look like dates or numbers that Excel made of names"
            " such as MARCH1 and SEPT2. Their counts are kept under these names; export the table again to get the"
            " real ones."
        )
    index, said = unique_genes(index)
    notes += said
    return index
