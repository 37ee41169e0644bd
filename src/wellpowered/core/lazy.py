"""Packages whose public names are imported on first use, because start-up is most of a small job."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def lazy_exports(
    package: str, names: Mapping[str, Sequence[str]], submodules: Sequence[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return `__getattr__`, `__dir__` and `__all__` for a package.

    `names` maps a module of the package to the names it provides. A function may share the name of
    its module (`simulate` in `simulate.py`); the function is what the package then offers.
    """
    homes = {name: module for module, provided in names.items() for name in provided}
    public = sorted([*homes, *submodules])

    def load(name: str) -> Any:
        if name in homes:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        if name in submodules:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    class Package(type(sys)):  # type: ignore[misc]
        def __setattr__(self, name: str, value: Any) -> None:
            # The import system binds each submodule to its package, which would hide such a function.
            if not (name in homes and isinstance(value, type(sys))):
                super().__setattr__(name, value)

    sys.modules[package].__class__ = Package
    return load, lambda: public, public
