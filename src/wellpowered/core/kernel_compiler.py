"""Numba's compiler, less the work that it would do twice.

Numba optimises every function, turns it into machine code and wraps it for Python, and then does the first two again
inside each caller. Here a kernel that another kernel calls is only translated, and is optimised as part of its caller.
"""

import dis
from collections.abc import Callable
from functools import cached_property

from llvmlite import binding, ir
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher

from wellpowered.core.kernel_cache import KernelCache

#: How the symbols of Python functions begin, and those of their wrappers.
FUNCTION_PREFIX, WRAPPER_PREFIX = "_ZN", "_ZN7cpython"


class _Library(JITCodeLibrary):
    """The code of a kernel that Python calls, with all its helpers."""

    def add_ir_module(self, ir_module: ir.Module) -> None:
        for function in ir_module.functions:
            if function.name.startswith(WRAPPER_PREFIX):  # It is long, and only unpacks the arguments.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: binding.ModuleRef) -> None:
        """A light pass, which makes the code small enough to link. The full one follows."""
        ll_module.data_layout = self.codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes, builder = self.codegen._function_pass_manager(opt=1)
                passes.run(function, builder)


class _HelperLibrary(_Library):
    """Code that is linked into its callers, and never run by itself."""

    stays_apart = False

    def add_ir_module(self, ir_module: ir.Module) -> None:
        for function in ir_module.functions:
            if self.stays_apart and function.name.startswith(FUNCTION_PREFIX) and not function.is_declaration:
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryCompiler(Compiler):
    def compile_extra(self, func: Callable[..., object]) -> CompileResult:
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _HelperCompiler(Compiler):
    def compile_extra(self, func: Callable[..., object]) -> CompileResult:
        context, flags = self.state.targetctx, self.state.flags
        library = self.state.library = _HelperLibrary(context.codegen(), func.__qualname__)
        flags.no_compile = flags.no_cpython_wrapper = True
        # Loops look small before they are vectorised, so LLVM would copy them into every place that calls them.
        loops = sum(each.opname == "FOR_ITER" for each in dis.get_instructions(func))
        library.stays_apart = loops > 1 and not flags.forceinline
        compiled = super().compile_extra(func)
        key = object()  # Callers look the code up by its entry point, and it has none.
        context.insert_user_function(key, compiled.fndesc, [library])
        return compiled._replace(entry_point=key)


class _Helper(CPUDispatcher):
    def add_overload(self, cres: CompileResult) -> None:
        # But not to the table for calls from Python.
        self.overloads[tuple(cres.signature.args)] = cres  # type: ignore[attr-defined]


class Kernel(CPUDispatcher):
    """A function that is compiled on its first call from Python. Other kernels see `_as_helper` in its place."""

    def __init__(self, function: Callable[..., object], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_EntryCompiler)
        self._cache = KernelCache(self)

    @cached_property
    def _as_helper(self) -> _Helper:
        return _Helper(self.py_func, targetoptions=self.targetoptions, pipeline_class=_HelperCompiler)

    @property
    def _numba_type_(self) -> types.Dispatcher:
        return types.Dispatcher(self._as_helper)  # type: ignore[arg-type]
