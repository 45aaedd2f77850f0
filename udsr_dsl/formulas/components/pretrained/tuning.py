"""The numbers of `udsr pretrain`. Those that shape the network belong to the weights' version instead."""

# Training
SL_RATE, RL_RATE = 2e-3, 3e-4  # the highest learning rates; `rl` goes gently, since it refines `sl`
WARM_UP = 50  # steps over which the rate rises, while Adam's moments are still rough
BETA2 = 0.99  # a shorter memory than Adam's usual one, for runs of a few thousand steps
LONGEST_GRADIENT = 5.0  # so that one odd batch cannot undo the rest
CHECKPOINT_SECONDS = 30.0  # the most work that an interruption loses
SL_PROBLEMS, RL_PROBLEMS = 48, 8  # in a step; fewer for `rl`, which has to score samples for each
SAMPLES, EPSILON = 200, 0.05  # for each problem of `rl`, and the share of them that counts
SMOOTHING = 0.03  # the share of each step's target that is the prior, which keeps every legal token in reach

# Problems
INPUT_COUNTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8)  # equally likely, where a spec leaves its inputs to the data
FEW_ROWS, RESCALED, NOISY = 0.2, 0.15, 0.25  # the chance of each, so that the encoder has met such tables
TRIES_PER_TABLE, MOST_TRIES = 20, 5_000  # expressions before new inputs are drawn, and before giving up
SHORT = 5  # tokens. The priors draw shorter expressions often, and there is little to learn from them.
NEGLIGIBLE = 1e-4  # a part that varies by less, beside its own size or the other term of its sum, is idle
WIDEST_ANGLE = 40.0  # the rows cannot follow a wave over more
SPREADS = (1e-100, 1e100)  # of a target, so that its squares are still finite and not 0
