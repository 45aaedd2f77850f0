"""The family of models that are formulas."""
