"""Find a formula in data when you already know some physics.

What this module exports is the public interface; the modules beneath it are not.
"""

from typing import TYPE_CHECKING, Any

from udsr_dsl import old_paths
from udsr_dsl.api import SearchSpace, Spec, compile, load, load_result
from udsr_dsl.errors import DataError, SearchError, SpecError, UdsrError
from udsr_dsl.formulas.results.result import Model, Result

if TYPE_CHECKING:
    from udsr_dsl.estimator import UDSRRegressor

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


def __getattr__(name: str) -> type:
    """scikit-learn takes seconds to import, so it waits until the regressor is asked for."""
    if name != "UDSRRegressor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from udsr_dsl.estimator import UDSRRegressor

    return UDSRRegressor
