"""Choosing among the formulas found, their uncertainty, and how they are shown."""
