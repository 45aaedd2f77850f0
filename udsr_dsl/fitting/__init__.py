"""Compiled evaluation, and the fitting of CONST and LINEAR."""
