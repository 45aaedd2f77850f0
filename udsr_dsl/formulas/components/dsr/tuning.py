"""The numbers of `dsr` that a spec cannot set. They apply where it has turns of its own."""

PARSIMONY = 0.3  # what a node costs in log loss, or the controller would learn to write series
WORST_COST = 50.0  # in log loss, which also stands for an undefined expression
LONGEST_EXAMPLE = 20  # tokens of a finalist that it learns from; the priors let it draw none longer
