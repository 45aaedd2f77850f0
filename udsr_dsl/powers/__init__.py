"""A local search over nested sums of power laws, whose exponents are fitted and then rounded."""
