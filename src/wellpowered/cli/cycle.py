"""wellpowered cycle."""

from cyclopts import App

app = App(name="cycle")
DEMO = ()
