"""Keeps the modules in which released classes were defined importable under their old names."""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

_OF_KERNELS = "result", "kernel", "model", "observations", "posterior", "sample"
_OF_MATRICES = "result", "levels", "cells", "scaling", "model"
# Programs import results from these, and a fitted estimator that joblib has stored names them.
_MOVED = {
    f"udsr_dsl.{old}": f"udsr_dsl.{new}"
    for old, new in {
        "results.result": "formulas.results.result",
        "results.evidence": "formulas.results.evidence",
        "results.legend": "formulas.results.evidence",
        "decomposition.tree": "formulas.components.decomposition",
        "expression.dimensions": "units.dimensions",
        **{f"gaussian_process.{name}": f"kernels.{name}" for name in _OF_KERNELS},
        **{f"matrix.{name}": f"matrices.{name}" for name in _OF_MATRICES},
    }.items()
}
_PACKAGES = {old.rpartition(".")[0] for old in _MOVED}


class _OldPaths(Loader):
    """Asked last, so it answers only for what no longer has a file."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        known = name in _MOVED or name in _PACKAGES
        return ModuleSpec(name, self, is_package=name in _PACKAGES) if known else None

    def exec_module(self, module: ModuleType) -> None:
        if new := _MOVED.get(module.__name__):
            vars(module)["__getattr__"] = partial(getattr, import_module(new))


def install() -> None:
    sys.meta_path.append(_OldPaths())
