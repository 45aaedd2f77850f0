"""A formula as LaTeX or code."""
