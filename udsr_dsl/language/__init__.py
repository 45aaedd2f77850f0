"""Spec text to a checked spec. Imports no engine."""
