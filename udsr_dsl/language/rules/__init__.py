"""The rules of a `constraints` block."""
