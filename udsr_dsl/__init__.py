"""Find a formula in data when you already know some physics.

What this module exports is the public interface; the modules beneath it are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from udsr_dsl import old_paths
from udsr_dsl.errors import DataError, SearchError, SpecError, UdsrError

if TYPE_CHECKING:
    from udsr_dsl.api import SearchSpace, Spec, compile, load, load_result
    from udsr_dsl.estimator import UDSRRegressor
    from udsr_dsl.formulas.results.result import Model, Result

# Each is imported when it is asked for: scikit-learn takes seconds, and an island's process needs none.
_HOMES = {
    **dict.fromkeys(("SearchSpace", "Spec", "compile", "load", "load_result"), "api"),
    **dict.fromkeys(("Model", "Result"), "formulas.results.result"),
    "UDSRRegressor": "estimator",
}

old_paths.install()

__all__ = [
    "DataError",
    "Model",
    "Result",
    "SearchError",
    "SearchSpace",
    "Spec",
    "SpecError",
    "UDSRRegressor",
    "UdsrError",
    "compile",
    "load",
    "load_result",
]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext udsr_dsl` calls this, which gives a notebook the `%%sr` cell."""
    from udsr_dsl.editor.notebook import SpecMagics

    shell.register_magics(SpecMagics)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
