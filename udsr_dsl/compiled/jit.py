"""How kernels are compiled, and where they are cached.

Kernels allocate nothing and hold no lock: callers pass every buffer, and threads run them side by side.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which otherwise dominates small helpers.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# Modules without kernels, whose constants are compiled into some.
_READ_BY_KERNELS = (
    "jit.py",
    "operators.py",
    "automaton.py",
    "unit_tables.py",
    "costs.py",
    "grammar.py",
    "library.py",
    "dataset.py",
    "form.py",
)


@cache
def cache_folder() -> Path:
    """numba notices edits to a kernel's own file only, so the folder is named after all kernel sources."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if path.name in _READ_BY_KERNELS or re.search(rb"^@(kernel|helper|inlined|intrinsic)", source, re.M):
            digest.update(source)
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("udsr")) / digest.hexdigest()[:16]


class _Cache(FunctionCache):
    """Loads without first setting up numba's compiler, which takes longer than many a search."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """A compiled function that Python calls."""
    # numba reads this setting once, while decorating; other users of numba keep their own.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
        compiled._cache = _Cache(function)
        return compiled
    finally:
        numba.config.CACHE_DIR = theirs


def _widened(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    return numba.int64 if isinstance(kind, numba.types.Integer) and kind.bitwidth < 64 else kind


def _called_by_kernels(function: F, forceinline: bool) -> F:
    """Left alone, numba compiles a function again for each literal argument and each width of integer."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    compiled = numba.njit(**options, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(_widened, args)), keywords)
    return compiled


def helper(function: F) -> F:
    """A compiled function that only kernels call."""
    return _called_by_kernels(function, forceinline=False)


def inlined(function: F) -> F:
    """A helper whose arguments would cost more to pass than its body does to run."""
    return _called_by_kernels(function, forceinline=True)


def _keep_apart(_: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.function.attributes.update(("noinline", "optsize"))
        return context.get_dummy_value()

    return numba.types.none(), lower


# A large helper calls this first. Otherwise LLVM unrolls its loops and copies it into every caller, at
# every level of calls, which makes compiling several times slower and running no faster.
keep_apart: Any = intrinsic(_keep_apart)


class _FirstCompile(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._announce: Callable[[], None] | None = notify

    def on_start(self, _: object) -> None:
        if self._announce:
            self._announce()
        self._announce = None

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def on_first_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if anything inside has to be compiled because the cache lacks it."""
    with event.install_listener("numba:compile", _FirstCompile(notify)):
        yield
