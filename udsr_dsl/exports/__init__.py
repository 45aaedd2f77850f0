"""A formula as LaTeX, or as code that needs nothing from udsr. Each target has a module."""
