"""Numba's compiler, without the work whose result nothing here uses."""

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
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

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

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


def _mark(module: Any, prefix: str, *attributes: str) -> Any:
    """Before it is parsed, as older llvmlite would then mark a function's result instead."""
    for each in module.functions:
        if each.name.startswith(prefix) and not each.is_declaration:
            each.attributes.update(attributes)
    return module


class _InlineCode(_KernelCode):
    def add_ir_module(self, module: Any) -> None:
        super().add_ir_module(_mark(module, "_ZN6replay", "alwaysinline"))


class _EntryCode(JITCodeLibrary):
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.enable_object_caching()

    def add_ir_module(self, module: Any) -> None:
        super().add_ir_module(_mark(module, "_ZN7cpython", "noinline", "optnone"))

    def _optimize_functions(self, module: Any) -> None:
        """The whole module is optimised later, except for what unpacks Python's arguments."""
        module.data_layout = self._codegen._data_layout


class _PlainCode(_EntryCode):
    """Its loops stay as written. Unrolling or widening them would only take time."""

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_vectorization = tuning.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Compiler(Compiler):
    code: type[JITCodeLibrary]

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for each in pipelines:
            each.passes = [step for step in each.passes if step[0].name() not in _IDLE_PASSES]
        return pipelines

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(_Compiler):
    """For code that only ever runs as part of an entry."""

    code = _KernelCode


class InlineKernelCompiler(_Compiler):
    """Numba's own flag for this would have each kernel compiled twice, for two kinds of caller."""

    code = _InlineCode


class EntryCompiler(_Compiler):
    code = _EntryCode

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # a tenth of the time would go on searching objects that are all in use
        try:
            return super().compile_extra(function)
        finally:
            if not gc.get_freeze_count():  # they pass to the oldest generation without a search
                gc.freeze()
                gc.unfreeze()
            if collecting:
                gc.enable()


class PlainCompiler(EntryCompiler):
    code = _PlainCode
