"""`gp`: genetic programming."""
