"""wellpowered batch."""

from cyclopts import App

app = App(name="batch")
DEMO = ()
