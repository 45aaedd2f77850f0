"""A syntax tree to a checked spec."""
