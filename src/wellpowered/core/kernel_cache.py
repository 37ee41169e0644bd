"""Machine code on disk. Whatever is found there can save time, but never change a result or stop a run.

Numba's own cache watches only a kernel's file, and trusts an index that is written apart from the code. Here each
kernel and signature has one file, which begins with a seal: a checksum of the machine code together with all that it
was compiled from. A file with any other seal is not unpickled; the kernel is compiled, and the file replaced.
"""

import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING

import llvmlite
import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import FunctionCache, InTreeCacheLocator, UserProvidedCacheLocator
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.codegen import CPUCodegen

SEAL_BYTES = hashlib.sha256().digest_size
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
#: Why machine code could not be kept, for each kernel of this process where it could not.
UNSAVED: list[str] = []


class KernelCache(FunctionCache):
    """Numba chooses a folder that can be written, and turns machine code into a pickle and back.

    The folder that it tries first is read in any case: in a container it is often full, and read-only.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, function = dispatcher, dispatcher.py_func
        try:
            super().__init__(function)
        except (RuntimeError, OSError) as error:
            self._cache_path = None
            UNSAVED.append(str(error))
        locator = UserProvidedCacheLocator if numba.config.CACHE_DIR else InTreeCacheLocator  # type: ignore[attr-defined]
        folders = locator(function, inspect.getfile(function)).get_cache_path(), self.cache_path
        self._folders = [Path(folder) for folder in dict.fromkeys(folders) if folder is not None]

    def load_overload(self, sig: object, target_context: "BaseContext") -> object:
        # Numba's method first imports its whole compiler, where machine code needs the runtime only.
        rtsys.initialize(target_context)
        for folder in self._folders:
            with suppress(Exception):  # Whatever went wrong, compiling is the answer.
                name, origin = self._entry(sig, target_context.codegen())  # type: ignore[attr-defined]
                saved = (folder / name).read_bytes()
                seal, code = saved[:SEAL_BYTES], saved[SEAL_BYTES:]
                if seal == hashlib.sha256(origin + code).digest():
                    return CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: object, data: CompileResult) -> None:
        if self.cache_path is None or not self._impl.check_cachable(data):
            return
        try:
            name, origin = self._entry(sig, data.codegen)
            path, code = Path(self.cache_path, name), serialize.dumps(self._impl.reduce(data))
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
            try:
                draft.write_bytes(hashlib.sha256(origin + code).digest() + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except Exception as error:  # The next process compiles again.
            UNSAVED.append(str(error))

    def _entry(self, signature: object, codegen: "CPUCodegen") -> tuple[str, bytes]:
        """The file's name for a signature on this machine, and a description of all that its code is compiled from."""
        function = self._dispatcher.py_func
        describe = _Describer(function.__module__)
        target = repr([function.__module__, describe(signature), codegen.magic_tuple(), _VERSIONS])
        name = f"{function.__name__}-{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"
        return name, repr([target, describe(self._dispatcher)]).encode()


class _Describer:
    """Describes a kernel with every helper and constant that it reaches, in the same words in every process.

    It reads the loaded objects rather than their files, which may have been edited since they were imported.
    """

    def __init__(self, module: str) -> None:
        self._packages = {"wellpowered", module.partition(".")[0]}
        self._seen: set[tuple[int, tuple[str, ...]]] = set()

    def __call__(self, value: object, names: tuple[str, ...] = ()) -> object:
        """`names` are those that the code at hand uses, so the attributes that it may read of a module or class."""
        match value:
            case Dispatcher():
                return [self(value.targetoptions), self._function(value.py_func)]
            case types.BaseTuple():  # The name of a named tuple's type leaves out the order of its fields.
                return [str(value), getattr(value, "fields", ()), self(value.types)]  # type: ignore[attr-defined]
            case ModuleType():
                return [value.__name__, self._attributes(value, value.__name__, names)]
            case type():
                return [repr(value), self._attributes(value, value.__module__, (*names, "_fields", "_field_defaults"))]
            case FunctionType():
                return self._helper(value)
            case CodeType():
                return [value.co_code, value.co_names, value.co_varnames, self(value.co_consts)]
            case np.ndarray():
                return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            case tuple() | list():
                return [getattr(value, "_fields", ()), *(self(each, names) for each in value)]
            case set() | frozenset():
                return sorted(map(repr, value))
            case Mapping():
                return {key: self(each, names) for key, each in value.items()}
        inner = inspect.unwrap(value) if callable(value) else None  # An intrinsic wraps the function that emits it.
        return self._function(inner) if isinstance(inner, FunctionType) else repr(value)

    def _is_new(self, owner: object, module: str, names: tuple[str, ...] = ()) -> bool:
        """Whether to look inside: it is not part of a library, and has not been described yet."""
        key = id(owner), names
        if key in self._seen or module.partition(".")[0] not in self._packages:
            return False
        self._seen.add(key)
        return True

    def _attributes(self, owner: object, module: str, names: tuple[str, ...]) -> object:
        if not self._is_new(owner, module, names):
            return None
        return self({name: getattr(owner, name) for name in names if hasattr(owner, name)}, names)

    def _function(self, function: FunctionType) -> object:
        title = [function.__module__, function.__qualname__]
        if not self._is_new(function, function.__module__):
            return title
        names = tuple(_names_in(function.__code__))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        return [*title, self([function.__code__, function.__defaults__, enclosed, used], names)]

    def _helper(self, function: FunctionType) -> object:
        """A plain function may stand for an overload, which nothing links to it but being in the same file."""
        module = function.__module__
        beside: list[Callable[..., object]] = []
        if self._is_new(function.__globals__, module):
            beside = [each for each in function.__globals__.values() if inspect.isfunction(each)]
        return [self._function(function), *(self(each) for each in beside if each.__module__ == module)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
