"""The one page that every report uses: the answer, the checks, the detail, the methods."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import wellpowered
from wellpowered.core.checks import Check
from wellpowered.core.errors import check_choice
from wellpowered.core.plotting import STYLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A page's parts share this many characters, which keeps it under 10 MB. Figures take what they need, and
# interactive parts leave the tables a little.
PAGE_CHARACTERS = 9_500_000
MOST_FOR_TABLES, LEAST_FOR_EACH = 6_500_000, 700_000
FIGURE_FORMATS = ("svg", "pdf", "png")
DPI = 120


@dataclass(frozen=True)
class Picture:
    name: str  # of its file, when figures are saved
    figure: "Figure"
    caption: str


@dataclass(frozen=True)
class Sketch:
    """A figure that templates/sketch.js draws from `content`. Matplotlib is needed only to save it."""

    name: str
    content: dict[str, object]
    draw: Callable[[], "Figure"]
    caption: str

    @property
    def figure(self) -> "Figure":
        return self.draw()


@dataclass(frozen=True)
class Table:
    """Sortable and searchable. A long one is cut to its first rows, so put those that matter first."""

    table: pd.DataFrame
    caption: str


@dataclass(frozen=True)
class Link:
    target: str  # a path relative to the page
    text: str
    description: str = ""


@runtime_checkable
class Interactive(Protocol):
    """A part that its own script draws: templates/<widget>.js."""

    widget: ClassVar[str]

    @property
    def caption(self) -> str: ...

    def pack(self, room: int) -> dict[str, object]:
        """What the script reads, in about `room` characters of JSON."""


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Picture | Sketch | Table | Link | Interactive]


@dataclass(frozen=True)
class Report:
    title: str
    answer: Sequence[str]
    checks: Sequence[Check]
    sections: Sequence[Section]
    methods: str
    references: Sequence[str] = ()
    #: What stands with the answer, before the checks: a picture beside its paragraphs.
    opening: tuple[Picture, Sequence[str]] | None = None
    #: Draws figures that are saved but not shown, where the page has interactive ones in their place.
    more_figures: Callable[[], Iterable[Picture]] = tuple

    def _parts(self, *kinds: type) -> list[Any]:
        parts = self.opening or (), *(section.parts for section in self.sections)
        return [part for each in parts for part in each if isinstance(part, kinds)]

    def _packed(self) -> dict[int, object]:
        """What the page holds of each part, by the part's id."""
        enlarged = self.opening[0] if self.opening else None
        images = {id(part): _image(part.figure, 2 if part is enlarged else 1) for part in self._parts(Picture)}
        packed: dict[int, object] = {**images, **{id(part): part.content for part in self._parts(Sketch)}}
        room, interactive = PAGE_CHARACTERS - len(json.dumps(list(packed.values()))), self._parts(Interactive)
        for index, part in enumerate(interactive):
            packed[id(part)] = part.pack(max(room - LEAST_FOR_EACH, LEAST_FOR_EACH) // (len(interactive) - index))
            room -= len(json.dumps(packed[id(part)]))
        tables = sorted(self._parts(Table), key=lambda part: part.table.size)
        room = min(max(room, LEAST_FOR_EACH), MOST_FOR_TABLES)
        for index, part in enumerate(tables):
            packed[id(part)], used = _pack(part.table, room // (len(tables) - index))
            room -= used
        return packed

    def html(self) -> str:
        packed, widgets = self._packed(), sorted({part.widget for part in self._parts(Interactive)})
        widgets += ["sketch"] * bool(self._parts(Sketch))
        environment = Environment(
            loader=PackageLoader("wellpowered.report"), autoescape=True, undefined=StrictUndefined
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        environment.filters |= {
            "kind": lambda part: type(part).__name__,
            "packed": lambda part: packed[id(part)],
        }
        return environment.get_template("page.html").render(
            report=self, widgets=widgets, version=wellpowered.__version__
        )

    def write(self, path: str | Path) -> None:
        Path(path).write_text(self.html(), encoding="utf-8")

    def save_figures(self, folder: str | Path, format: str = "svg") -> list[Path]:
        """Save each figure as "svg", "pdf" or "png", with text that stays editable."""
        from matplotlib import rc_context

        check_choice("figure format", format, FIGURE_FORMATS)
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = []
        with rc_context(STYLE | {"svg.fonttype": "none", "pdf.fonttype": 42}):
            for number, picture in enumerate(chain(self.more_figures(), self._parts(Picture, Sketch)), 1):
                name = re.sub(r"[^A-Za-z0-9]+", "-", picture.name)[:60]
                paths.append(Path(folder, f"{number:02}-{name}.{format}"))
                picture.figure.savefig(paths[-1], dpi=300)
        return paths


def _image(figure: "Figure", zoom: int = 1) -> str:
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    image = BytesIO()
    canvas, dpi = FigureCanvasAgg(figure), figure.dpi
    with rc_context(STYLE):
        figure.set_dpi(zoom * DPI)
        canvas.print_png(image, pil_kwargs={"compress_level": 4})  # `savefig` would draw everything twice.
        figure.set_dpi(dpi)
    return b64encode(image.getvalue()).decode()


def _pack(table: pd.DataFrame, room: int) -> tuple[dict[str, Any], int]:
    """As many first rows as fit in `room` characters of JSON, by column, and the room they take."""
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    head = table.iloc[: room // (2 * max(table.shape[1], 1))]
    columns, width = [], np.zeros(len(head), np.int64)
    for _, column in head.items():
        numeric = column.dtype.kind in "iuf"
        form = "{:.4g}".format if column.dtype.kind == "f" else str
        texts = ["" if missing else form(value) for value, missing in zip(column.tolist(), column.isna(), strict=True)]
        # JSON spells what is not plain ASCII, and what could end the script, with six characters each.
        width += np.fromiter((len(text) * (1 if numeric or _PLAIN.fullmatch(text) else 6) for text in texts), np.int64)
        width += len(" " if numeric else '"",')
        columns.append((str(column.name), numeric, texts))
    rows = int(np.searchsorted(np.cumsum(width), room, side="right"))
    packed = [
        {"name": name, "numeric": numeric, "values": " ".join(texts[:rows]) if numeric else texts[:rows]}
        for name, numeric, texts in columns
    ]
    return {"columns": packed, "rows": rows, "total": len(table)}, int(width[:rows].sum())


_PLAIN = re.compile(r"[\w .,;:|()+=/%-]*", re.ASCII)
