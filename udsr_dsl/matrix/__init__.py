"""Structure search over decompositions of a matrix."""
