"""Dimensions, units and dimensionless groups."""
