"""wellpowered counts."""

from cyclopts import App

app = App(name="counts")
DEMO = ()
