"""The numbers of `dsr` that a spec cannot set. They apply where it has turns of its own."""

# What a node costs in log loss. At 0 the controller may learn to write series, and at 0.3 it draws stubs.
PARSIMONY = 0.1
WORST_COST = 50.0  # in log loss, which also stands for an undefined expression
LONGEST_EXAMPLE = 20  # tokens of a finalist that it learns from; the priors let it draw none longer
