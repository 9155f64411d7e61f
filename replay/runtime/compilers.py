"""Numba's compiler, without the work whose result nothing here uses."""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These serve closures, `with`, unrolled tuples and whole-array arithmetic, which no kernel has.
_IDLE_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",
}


class _KernelCode(JITCodeLibrary):
    """Numba would link it, optimise it and make machine code, and again in each of its callers."""

    inline = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for each in module.functions if self.inline else ():
            if each.name.startswith("_ZN6replay") and not each.is_declaration:
                each.add_function_attribute("alwaysinline")

    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _get_module_for_linking(self) -> Any:
        """With all that it calls, each part once."""
        reached = [self]
        for each in reached:
            if isinstance(each, _KernelCode):
                called = dict.fromkeys(each._linking_libraries)
                reached += [library for library in called if library not in reached]
        module = super()._get_module_for_linking().clone()
        for each in reached[1:]:
            module.link_in(JITCodeLibrary._get_module_for_linking(each), preserve=True)
        return module


class _EntryCode(JITCodeLibrary):
    vectorise = True

    def _optimize_functions(self, module: Any) -> None:
        """The whole module is optimised later, except for what unpacks Python's arguments."""
        module.data_layout = self._codegen._data_layout
        for each in module.functions:
            if each.name.startswith("_ZN7cpython"):
                each.add_function_attribute("noinline")
                each.add_function_attribute("optnone")

    def _optimize_final_module(self) -> None:
        settings = {} if self.vectorise else {"opt": 2, "loop_vectorize": False}
        passes, builder = self._codegen._module_pass_manager(**settings)
        passes.run(self._final_module, builder)


class _Lean(Compiler):
    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for each in pipelines:
            each.passes = [step for step in each.passes if step[0].name() not in _IDLE_PASSES]
        return pipelines


class KernelCompiler(_Lean):
    """For code that only ever runs as part of an entry."""

    inline = False

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.inline = self.inline
        return super().compile_extra(function)


class InlineKernelCompiler(KernelCompiler):
    """Numba's own flag for this would have each kernel compiled twice, for two kinds of caller."""

    inline = True


class EntryCompiler(_Lean):
    vectorise = True

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _EntryCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.vectorise = self.vectorise
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # a tenth of the time would go on searching objects that are all in use
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class LanesCompiler(EntryCompiler):
    """For code that says itself what goes side by side. LLVM's guesses would only slow it."""

    vectorise = False
