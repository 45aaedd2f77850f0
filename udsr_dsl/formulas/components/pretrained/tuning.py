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

# Laws. These are estimates of how common each part is in physics, like the prices of `fitting/structure.py`.
POWERS = {1: 0.78, 2: 0.17, 3: 0.035, 4: 0.015}  # of a factor
FACTORS = {
    "+": 9,
    "sqrt": 3,
    "exp": 2.5,
    "sin": 2,
    "cos": 2,
    "log": 1,
    "tanh": 0.4,
}  # a bracket, or a function
COMPOUND = (0.7, 0.25, 0.08, 0.0)  # the chance that a product has such a factor, by how deep it is nested
ANOTHER_COMPOUND, WIDEST_FACTOR = 0.3, 4  # the first of those chances, for each further one; its most inputs
SUM, SUM_UNDER_ROOT, MINUS = 0.2, 0.6, 0.45  # the chance of one more term, and that it is subtracted
ONE_PLUS = 0.4  # the chance that a bracket is 1 ± a product
DIVISOR, FUNCTION_AS_DIVISOR = 0.38, 0.15  # the chance that a factor stands below the line
AGAIN, IDLE_INPUTS = 0.25, 0.15  # the chance that a part reuses an input, and that a law leaves some out
SCALE, INNER_NUMBER = 0.55, 0.2  # the chance of a fitted factor: of a whole term, and within a bracket
WITH_LINEAR, LINEAR_BRACKET = 0.4, 0.5  # the chance that a law has a LINEAR, and that a bracket is it
LINEAR_DEGREE = 3  # otherwise it takes the place of the scale, and of this many inputs above the line
