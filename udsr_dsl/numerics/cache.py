"""Keeping compiled kernels between runs.

numba's own cache notices edits to a kernel's file only, although helpers and constants from other files are
compiled into it. Here a kernel is filed under a digest of everything that its code can reach.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from udsr_dsl.cache import cache_folder, digest_of, keep, recall

_PACKAGE = __name__.partition(".")[0]
# They set options and overload operators, which no kernel names.
_COMPILER = ("compiler.py", "jit.py", "lanes.py")


@cache
def _announce() -> None:
    """Say, once, why a first run is slow."""
    notice = f"udsr: compiling the search, once; it can take a minute, and is kept in {cache_folder()}"
    print(notice, file=sys.stderr, flush=True)


class KernelCache(NullCache):
    """Loads without first setting up numba's compiler, which takes longer than many a search."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _stem(self) -> str:
        """Read at the first call, when the helpers that are defined after the kernel exist too."""
        compiler = [Path(__file__).with_name(name).read_bytes() for name in _COMPILER]
        versions = sys.version, numba.__version__, int(config.OPT), config.BOUNDSCHECK
        processor = cpu_target.target_context.codegen().magic_tuple()
        digest = digest_of(versions, processor, compiler, reachable(self._function))
        return f"{self._function.__name__}-{digest}"

    def _file(self, arguments: Any) -> str:
        kinds = digest_of([*map(str, arguments)], reachable(tuple(arguments)))
        return f"{self._stem}-{kinds}.kernel"

    def load_overload(self, arguments: Any, context: Any) -> Any:
        if saved := recall(self._file(arguments)):
            return CompileResult._rebuild(context, *pickle.loads(saved))
        _announce()
        return None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        keep(self._file(arguments), serialize.dumps(compiled._reduce()))


def is_worth_compiling_elsewhere(kernel: Any) -> bool:
    """Whether a kernel is neither loaded nor in the cache, and another process could put it there."""
    with suppress(OSError):
        if not (kernel.overloads or any(cache_folder().glob(f"{kernel._cache._stem}-*.kernel"))):
            cache_folder().mkdir(parents=True, exist_ok=True)
            return os.access(cache_folder(), os.W_OK)
    return False


def reachable(root: Any) -> list[object]:
    """Plain values that describe `root`, and all that it refers to within this package."""
    facts, pending, seen = list[object](), [root], dict[int, tuple[int, Any]]()
    while pending:
        value = pending.pop()
        if value is None or isinstance(value, int | float | str):
            facts.append(value)
        elif id(value) in seen:
            facts.append(seen[id(value)][:1])
        else:
            if callable(value):
                seen[id(value)] = len(seen), value
            fact, parts = _described(value, value is root)
            facts.append((fact, len(parts)))
            pending += parts
    return facts


def _described(value: Any, is_root: bool) -> tuple[object, list[Any]]:
    """What sets a value apart, and the values that it holds."""
    if isinstance(value, FunctionType):
        name = value.__module__, value.__qualname__
        if not (is_root or value.__module__.startswith(_PACKAGE)):
            return name, []
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return name, [value.__code__, value.__defaults__, *cells, *_globals_named(value)]
    if isinstance(value, CodeType):
        return (value.co_code, value.co_names), [*value.co_consts]
    if isinstance(value, type):
        return (value.__module__, value.__qualname__, getattr(value, "_fields", None)), []
    if isinstance(value, tuple | list | dict):
        return None, [*(value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value)), []
    if isinstance(value, np.ndarray):
        return (value.dtype.str, value.shape, value.tobytes()), []
    if is_dataclass(value):
        return None, [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, Dispatcher) or type(value).__module__.startswith("numba."):  # intrinsics and types
        held = ("py_func", "targetoptions", "_defn", "name", "instance_class", "types")
        return None, [getattr(value, name, None) for name in held]
    return value.__name__ if isinstance(value, ModuleType) else repr(value).partition(" at 0x")[0], []


def _globals_named(function: FunctionType) -> list[Any]:
    """Those that its code names, and their attributes that it names if they are modules of this package."""
    codes, names = [function.__code__], list[str]()
    for code in codes:
        names += code.co_names
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    ours = [
        module for module in found if isinstance(module, ModuleType) and module.__name__.startswith(_PACKAGE)
    ]
    return found + [getattr(module, name) for module in ours for name in names if hasattr(module, name)]
