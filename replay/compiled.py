"""How this package uses Numba.

A `kernel` is plain Python when Python calls it, and is compiled into whichever `entry` reaches it.
Only entries are cached on disk.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.extending import lower_builtin, overload, register_jitable, type_callable

from replay.runtime.compilers import (
    EntryCompiler,
    InlineKernelCompiler,
    KernelCompiler,
    PlainCompiler,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

# Flags are named one by one so that NaN and infinity keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "_nrt": True}
_ENTRY = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Let compiled code call this function.

    This package's own count no references. So they cannot create arrays, and any that they return
    to a user's kernel must be `borrowed`.
    """
    # Left unset, `forceinline` is inherited from the caller, which multiplies compile time.
    return _callable_when_compiled(function, inline=False)


def inline_kernel(function: Function) -> Function:
    """A kernel that runs once per row or per arm, where the call itself would show."""
    return _callable_when_compiled(function, inline=True)


def _callable_when_compiled(function: Function, inline: bool) -> Function:
    # A user's kernel may print or create arrays, for which it needs all of Numba's compiler.
    options = _OPTIONS | {"forceinline": inline}
    if function.__module__.startswith("replay."):
        pipeline = InlineKernelCompiler if inline else KernelCompiler
        options |= {"pipeline_class": pipeline, "forceinline": False, "_nrt": False}
    return register_jitable(no_cfunc_wrapper=True, **options)(function)


def spliced(function: Function) -> Any:
    """A kernel pasted into its one caller before typing, which saves a round of compiling.

    For the outermost layers only: Numba's pasting is slow, and unsound, when it nests deeply.
    """
    return njit(inline="always", **_OPTIONS)(function)


def entry(function: Function) -> Function:
    """Compile this function on its first call from Python, and keep the result on disk."""
    return _cached(function, _ENTRY | {"pipeline_class": EntryCompiler})


def plain_entry(function: Function) -> Function:
    """An entry that creates no array, and whose loops gain nothing from being vectorised for it."""
    return _cached(function, _ENTRY | {"pipeline_class": PlainCompiler, "_nrt": False})


def passing_entry(function: Function) -> Function:
    """An entry that is not kept, and creates no array itself."""
    return njit(**_ENTRY | {"pipeline_class": EntryCompiler, "_nrt": False})(function)


def _cached(function: Function, options: dict[str, Any]) -> Function:
    # Numba notices edits to the entry's own file alone, so the name carries the other files.
    sources = sorted({_digest(file) for each in _reached(function, set()) for file in _files(each)})
    function.__qualname__ += "_" + hashlib.sha256(b"".join(sources)).hexdigest()[:12]
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = _ExpendableCache(function)
    return compiled


class _ExpendableCache(FunctionCache):
    """A file that cannot be read or written costs a compilation, and nothing more."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # it reads the index first
            super().save_overload(*arguments)


def _files(function: FunctionType) -> Iterator[str]:
    """Its own, and those of the constants, records and intrinsics that it imports."""
    code = function.__code__
    yield code.co_filename
    for module, names in _imports(code.co_filename):
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if file.endswith(".py") and not names.isdisjoint(code.co_names):
            yield file


@cache
def _imports(path: str) -> list[tuple[str, set[str]]]:
    found = re.findall(r"^from (\S+) import (\([^)]*|.*)", Path(path).read_text("utf-8"), re.M)
    return [(module, set(re.findall(r"\w+", names))) for module, names in found]


def _reached(function: Any, seen: set[FunctionType]) -> set[FunctionType]:
    seen.add(function)
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    for each in named:
        each = each.py_func if isinstance(each, Dispatcher) else each
        if isinstance(each, FunctionType) and each not in seen:
            _reached(each, seen)
    return seen


@cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def copy_start(target: Any, source: Any) -> None:
    """Fill one vector from the start of another."""
    target[:] = source[: len(target)]


@overload(copy_start, jit_options={"forceinline": True})
def _compiled_copy_start(target: Any, source: Any) -> Callable[[Any, Any], None]:
    """Python is slow to run the loop, and Numba is slow to compile the slice."""

    def loop(target: Any, source: Any) -> None:
        for j in range(len(target)):
            target[j] = source[j]

    return loop


def borrowed(value: Value) -> Value:
    """The same arrays, or tuples of them, without reference counts.

    Counting is atomic and would cost more than most policies' arithmetic. The caller must keep
    the original alive, as Python does for an entry's arguments.
    """
    return value


type_callable(borrowed)(lambda _: lambda value: value)


@lower_builtin(borrowed, types.Any)
def _emit_borrowed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def strip(kind: Any, item: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            parts = zip(kind, cgutils.unpack_tuple(builder, item), strict=True)
            return context.make_tuple(builder, kind, [strip(*each) for each in parts])
        if isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
            view = cgutils.create_struct_proxy(kind)(context, builder, value=item)
            view.meminfo = cgutils.get_null_value(view.meminfo.type)
            return view._getvalue()
        return item

    return strip(signature.args[0], values[0])
