"""Numba's compiler, without the work whose result nothing here uses."""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Code(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba builds its passes afresh for each function, and most are mere declarations."""
        module.data_layout = self._codegen._data_layout
        defined = [each for each in module.functions if not each.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=defined))


class _LinkedCode(_Code):
    """Numba would optimise it and make machine code, and again in each kernel that reaches it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)


class KernelCompiler(Compiler):
    """For code that only ever runs as part of an entry."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedCode(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class EntryCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # a tenth of the time would go on searching objects that are all in use
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
