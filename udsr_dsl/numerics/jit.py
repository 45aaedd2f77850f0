"""How kernels are compiled.

Kernels allocate nothing and hold no lock: callers pass every buffer, and threads run them side by side.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import intrinsic

from udsr_dsl.numerics.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which otherwise dominates small helpers.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: F) -> F:
    """A compiled function that Python calls."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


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
