"""Search over decompositions of a matrix."""
