"""wellpowered power."""

from cyclopts import App

app = App(name="power")
DEMO = ()
