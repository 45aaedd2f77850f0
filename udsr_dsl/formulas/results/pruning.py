"""Tidying that leaves every value exactly as it was."""

from udsr_dsl.expression.spellings import for_print, pruned

__all__ = ["for_print", "pruned"]
