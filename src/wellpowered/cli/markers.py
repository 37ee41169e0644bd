"""wellpowered markers."""

from cyclopts import App

app = App(name="markers")
DEMO = ()
