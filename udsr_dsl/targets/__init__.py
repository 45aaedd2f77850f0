"""Specs with several targets: those that share something are fitted as one problem, and the rest in turn."""
