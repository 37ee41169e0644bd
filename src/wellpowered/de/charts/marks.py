"""The two kinds of figure that are described apart from their drawing. Sizes are in inches, and dots in points."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wellpowered.core.plotting import BLACK


class Tick(NamedTuple):
    place: float
    text: str
    colour: str = BLACK


class Axis(NamedTuple):
    title: str = ""
    log: bool = False
    #: From left to right, or from the bottom up. Default: the marks', and a margin.
    limits: tuple[float, float] | None = None
    #: Named places, in place of numbers.
    ticks: Sequence[Tick] = ()


class Marks(NamedTuple):
    """Bars stand side by side, and later ones hide earlier ones."""

    kind: Literal["dots", "line", "bars"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    size: float = 1.5
    #: One of `core.plotting.MARKERS`.
    marker: str = "o"
    hollow: bool = False
    opacity: float = 1.0
    #: Of the dots. A page shows them on hovering.
    names: Sequence[str] = ()


class Key(NamedTuple):
    """A line of a legend. Without a colour it is a heading."""

    text: str
    colour: str | None = None
    #: As for dots, or "_" for a line.
    marker: str = "o"
    hollow: bool = False


class Chart(NamedTuple):
    x: Axis
    y: Axis
    marks: Sequence[Marks]
    size: tuple[float, float] = (6.0, 4.0)
    #: The legend stands above the chart, or beside it if it has a title.
    keys: Sequence[Key] = ()
    keys_title: str = ""
    #: Whether dots have their names written over them.
    is_named: bool = False
    title: str = ""


class Panels(NamedTuple):
    """Charts of one size, in rows of three."""

    charts: Sequence[Chart]
    share_y: bool = False


class Strip(NamedTuple):
    name: str
    colours: Sequence[str]


class Grid(NamedTuple):
    """A heat map. Missing values are blank, and names are left out where there are too many."""

    values: np.ndarray
    rows: Sequence[str]
    columns: Sequence[str]
    #: A name in `core.plotting.SCALES`, the values at its two ends, and what they measure.
    scale: str
    limits: tuple[float, float]
    measure: str
    size: tuple[float, float]
    #: Forks by four corners by (place, height).
    row_tree: np.ndarray = np.empty((0, 4, 2))
    column_tree: np.ndarray = np.empty((0, 4, 2))
    #: Above the columns.
    strips: Sequence[Strip] = ()
    keys: Sequence[Key] = ()
    #: Below them.
    footer: str = ""
