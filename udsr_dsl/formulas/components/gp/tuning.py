"""The numbers of `gp` that a spec cannot set."""

# A run
EXACT_COPIES = 20  # of an exact fit in the first generation, so that many children try to simplify it
SEEDED_RUNS = 0.5  # the share that starts with the guesses; the rest cannot be misled by them
# Left to itself, evolution piles up terms that approximate a law and never become it. So some runs are lean:
LEAN_RUNS, LEAN_PARSIMONY = 0.7, 0.4  # their share, and the most that a node costs in them
ROOMY = 15  # tokens; a lower limit on length keeps every run lean, and leaves a frame no room
SHAPE_RUNS = 0.5  # the share of those that evolve shapes, without LINEAR
SHAPE_PARSIMONY = 0.13  # the most that a node costs there, where no term comes cheaply
COMPLETING_RUNS = 0.5  # the share of those whose shapes are a further term or factor of a finalist
COMPLETED_LENGTHS = 4, 14  # the range of its most tokens; a longer one mostly approximates what it lacks
FEWEST_SEEDS = 10  # that dropout must leave of a batch, or the run keeps every token
REMEMBERED = 1_000  # rivals of the elite that are sorted at once, which costs less than many small sorts

# Variation. More tries waste fewer parents, and take longer where the rules are tight.
ATTEMPTS = 4  # at a legal child, before the parent is left as it was
PROPOSALS = 12  # for each token of a regrown subtree

# Grafting
IN_PLAY = 2  # groups that a hole uses during one run: few, so that a law can use one of them twice
LENGTH_POWER = -2.0  # a group's odds are its length to this power, since laws mostly use short ones
