"""How kernels are compiled, and where they are cached.

Kernels allocate nothing and hold no lock: callers pass every buffer, and threads run them side by side.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.extending import intrinsic
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which otherwise dominates small helpers.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# Modules without kernels, whose constants are compiled into some.
_READ_BY_KERNELS = (
    "compiled/jit.py",
    "data/groups.py",
    "expression/operators.py",
    "fitting/library.py",
    "powers/form.py",
    "space/automaton.py",
    "space/costs.py",
    "space/grammar.py",
    "space/unit_tables.py",
)
_SELF_CONTAINED = ("matrix", "gaussian_process")  # their kernels use only their own package and `compiled`


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("udsr"))


@cache
def cache_folder(package: str | None = None) -> Path:
    """numba notices edits to a kernel's own file only, so the folder is named after all that it may use.

    `package` is one of the self-contained ones, or None for all others.
    """
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for path in sorted(root.glob("*/*.py")):
        if path.parent.name == "compiled" or _part(path.parent.name) == package:
            source, name = path.read_bytes(), path.relative_to(root).as_posix()
            if name in _READ_BY_KERNELS or re.search(rb"^@(kernel|helper|inlined|intrinsic)", source, re.M):
                digest.update(source)
    return cache_root() / digest.hexdigest()[:16]


def _part(package: str) -> str | None:
    return package if package in _SELF_CONTAINED else None


class _Locator(UserProvidedCacheLocator):
    """The same sources share their kernels, wherever they are installed."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return Path(py_file).parent.name


class _Storage(CompileResultCacheImpl):
    _locator_classes = (_Locator, *CompileResultCacheImpl._locator_classes)


class _Cache(FunctionCache):
    """Loads without first setting up numba's compiler, which takes longer than many a search."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """A compiled function that Python calls."""
    # numba reads this setting once, while decorating; other users of numba keep their own.
    folder = cache_folder(_part(Path(function.__code__.co_filename).parent.name))
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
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
