"""Find a formula in data when you already know some physics.

What this module exports is the public interface; the modules beneath it are not.
"""

from udsr_dsl.api import SearchSpace, Spec, compile, load, load_result
from udsr_dsl.errors import DataError, SearchError, SpecError, UdsrError
from udsr_dsl.results.result import Model, Result

__all__ = [
    "DataError",
    "Model",
    "Result",
    "SearchError",
    "SearchSpace",
    "Spec",
    "SpecError",
    "UdsrError",
    "compile",
    "load",
    "load_result",
]
