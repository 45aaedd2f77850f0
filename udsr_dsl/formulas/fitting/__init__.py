"""Evaluating expressions on the data, and fitting their numbers."""
