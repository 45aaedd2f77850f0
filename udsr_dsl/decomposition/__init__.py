"""AI Feynman: find structure in a surrogate of the data, and search the smaller problems that it leaves."""
