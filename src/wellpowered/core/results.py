"""What all results share: they are frozen, they print well, and `wp.save` can store them."""

from dataclasses import dataclass, field, fields
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd


class Record:
    """A dataclass that can be saved. `kind` is its name in saved files: "<package>.<public name>".

    Fields may hold numbers, text, None, arrays, sparse matrices, tables, lists, tuples, dicts and
    other records.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind is not None:
            cls.kind = kind
            Record.kinds[kind] = cls


@dataclass(frozen=True, eq=False, repr=False)
class Result(Record):
    """Declare as `@dataclass(frozen=True, eq=False, repr=False)`, and override `headline`."""

    #: What was decided or left out along the way, as sentences for the user.
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def headline(self) -> str:
        """The answer in a sentence or two."""
        return type(self).__name__

    def preview(self) -> "pd.DataFrame | None":
        """The table to show when the result is printed; by default its first."""
        import pandas as pd

        values = (getattr(self, each.name) for each in fields(self))
        return next((value for value in values if isinstance(value, pd.DataFrame)), None)

    def describe(self) -> str:
        """The headline and the notes, a line each."""
        return "\n".join([self.headline(), *self.notes])

    def __repr__(self) -> str:
        table = self.preview()
        if table is None:
            return self.describe()
        text = table.to_string(max_rows=20, max_cols=12, float_format="{:.4g}".format, show_dimensions="truncate")
        return f"{self.describe()}\n\n{text}"

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.describe().splitlines())
        table = self.preview()
        if table is not None:
            lines += table.to_html(max_rows=20, max_cols=20, float_format="{:.4g}".format, border=0)
        # The classes stop notebooks from reading dollar signs in labels as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}</div>'
