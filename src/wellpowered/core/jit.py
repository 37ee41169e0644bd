"""The one JIT decorator: lazy, GIL-free, and cached wherever a cache folder is writable."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar, cast, overload

from numba.core import event

from wellpowered.core.kernel_compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS: dict[str, object] = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

#: Lets sums be reordered and fused, and so vectorised, while NaN and infinity keep their meaning.
VECTORISE = frozenset({"reassoc", "contract", "nsz", "arcp"})


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, fastmath: Iterable[str] = (), inline: bool = False, allocates: bool = True
) -> Callable[[Function], Function]: ...
def kernel(
    function: Function | None = None, /, *, fastmath: Iterable[str] = (), inline: bool = False, allocates: bool = True
) -> object:
    """Compile a function with Numba on its first call. Division by zero gives inf or NaN, as in NumPy.

    `fastmath` names LLVM flags. `inline` makes LLVM inline a small helper, so that a loop which calls
    it can be vectorised. With `allocates=False` it counts no references to arrays, and can make or return none.
    """

    def decorate(python_function: Function) -> Function:
        options = _OPTIONS | {"fastmath": set(fastmath) or False, "forceinline": inline}
        return cast(Function, Kernel(python_function, options if allocates else options | {"_nrt": False}))

    return decorate if function is None else decorate(function)


class _AnnounceCompilation(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__.startswith("wellpowered."):
            logging.getLogger("wellpowered.compile").info("compiling %s.%s", function.__module__, function.__name__)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompilation())
