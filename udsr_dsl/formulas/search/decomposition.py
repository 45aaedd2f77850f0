"""The tree lives in `components.decomposition`."""

from udsr_dsl.formulas.components.decomposition import Decomposition as Decomposition
