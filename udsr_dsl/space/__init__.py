"""The search space: a bound spec compiled into masks and a whole-tree check."""
