"""How kernels are compiled.

Kernels allocate nothing and hold no lock: callers pass every buffer, and threads run them side by side.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.extending import intrinsic

from udsr_dsl.numerics.cache import KernelCache
from udsr_dsl.numerics.compiler import Compiled, WholeKernels

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which otherwise dominates small helpers.
_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    return Compiled(function, targetoptions=_OPTIONS | options, pipeline_class=WholeKernels)


def kernel(function: F) -> F:
    """A compiled function that Python calls."""
    compiled = _compiled(function, nogil=True)
    compiled._cache = KernelCache(function)
    return compiled


def helper(function: F) -> F:
    """A compiled function that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=False)


def inlined(function: F) -> F:
    """A helper whose arguments would cost more to pass than its body does to run."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def _keep_apart(_: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.function.attributes.update(("noinline", "optsize"))
        return context.get_dummy_value()

    return types.none(), lower


# A large helper calls this first. Otherwise LLVM unrolls its loops and copies it into every caller, which
# makes compiling several times slower and running no faster.
keep_apart: Any = intrinsic(_keep_apart)
