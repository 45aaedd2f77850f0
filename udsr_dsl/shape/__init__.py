"""Judging the lines of a `require` block against fitted formulas."""
