"""The archive lives in `components.archive`."""

from udsr_dsl.formulas.components.archive import Archive as Archive
from udsr_dsl.formulas.components.archive import Finalist as Finalist
