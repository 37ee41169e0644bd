"""The one JIT decorator: lazy, GIL-free, and cached wherever a cache folder is writable."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

#: Lets sums be reordered and fused, and so vectorised, while NaN and infinity keep their meaning.
VECTORISE = frozenset({"reassoc", "contract", "nsz", "arcp"})


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, fastmath: Iterable[str] = (), inline: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, fastmath: Iterable[str] = (), inline: bool = False) -> Any:
    """Compile a function with Numba on its first call. Division by zero gives inf or NaN, as in NumPy.

    `fastmath` names LLVM flags. `inline` makes LLVM inline a small helper, so that a loop which calls
    it can be vectorised. Import kernels of other files by name, so that the cache sees them change.
    """

    def decorate(python_function: Function) -> Function:
        dispatcher = cast(Any, numba.njit)(
            nogil=True,
            error_model="numpy",
            fastmath=set(fastmath) or False,
            forceinline=inline,
            no_cfunc_wrapper=True,
        )(python_function)
        with suppress(RuntimeError):  # No writable cache folder: compile in each process instead.
            dispatcher._cache = _SourceAwareCache(python_function)
        return cast(Function, dispatcher)

    return decorate if function is None else decorate(function)


class _SourceAwareCache(FunctionCache):
    """Numba watches a kernel's own file only; this also watches the files of the kernels it imports."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _source_digest(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own version first imports its whole compiler; machine code needs the runtime only.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _source_digest(module_name: str) -> str:
    module = sys.modules[module_name]
    functions = (getattr(value, "py_func", value) for value in vars(module).values() if callable(value))
    imported = {getattr(function, "__module__", None) or "" for function in functions} - {module_name}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for name in sorted(name for name in imported if name.startswith("wellpowered.")):
        digest.update(_source_digest(name).encode())
    return digest.hexdigest()


class _AnnounceCompilation(event.Listener):
    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__.startswith("wellpowered."):
            logging.getLogger("wellpowered.compile").info("compiling %s", function.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _AnnounceCompilation())
