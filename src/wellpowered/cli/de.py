"""wellpowered de."""

from cyclopts import App

app = App(name="de")
DEMO = ()
