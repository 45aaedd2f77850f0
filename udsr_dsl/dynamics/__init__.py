"""Differential equations: known ones are fitted by simulation, and missing pieces searched for."""
