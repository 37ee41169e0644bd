"""The figure that every plot returns."""

from io import BytesIO

from matplotlib.figure import Figure


class PlainFigure(Figure):
    """Shows in a notebook without pyplot, whose global list of figures would keep it alive."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()
