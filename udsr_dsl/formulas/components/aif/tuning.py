"""The numbers of `aif` that a spec cannot set.

`tests/benchmarks/decomposition.py detection` measures how the thresholds trade detections for false alarms.
"""

import math

# When it runs
HEAD_START, HEAD_START_SHARE = 10_000, 0.25  # of the whole, the lesser: an easy problem is never analysed
FEWEST_ROWS = 50  # for a surrogate that is worth testing
# An optional one waits for a few seconds' work, and longer while the best formula seems to leave only noise
OPTIONAL_HEAD_START, LONGEST_HEAD_START = 250_000, 2_000_000
# With many inputs the parts are far easier than the whole, so it waits less, and they get evaluations at once
MANY_INPUTS, WIDE_HEAD_START, FIRST_GRANT = 4, 100_000, 80_000
ANALYSIS_SHARE = 0.5  # of the time that is left; an analysis that is cut short is of little use
MOST_INPUTS = 16  # the tests take every pair of inputs, and every small group
EPOCH_FACTOR = 2.5  # a new epoch analyses the data again

# The surrogate
DRAWS, WAVES = 16, 192  # from the posterior, and random features in each; more give steadier error bars
# Rows for each input, the most rows, and evaluations of the likelihood, which costs the cube of the rows
CHOOSING, TUNING = (45, 200, 22), (110, 500, 13)  # among the logarithms, and then for the best
LENGTHS = (math.log(0.1), math.log(1e3))  # in standard deviations of an input
NUGGETS = (math.log(1e-12), math.log(10))  # the variance of the noise over that of the signal
WIDEST_WEIGHTS = 1e4  # beside the median weight, so that the kernel matrix can still be factorised

# The tests
POINTS, FEWEST_POINTS = 160, 10  # at which a test compares; each costs a pass over the rows
WORST_ERROR = 0.3  # of a surrogate that is worth testing, over the target's spread
SLIGHT_ERROR = 2e-3  # the same, of one that needs no second opinion on an inner function
IDLE, IDLE_FLOOR = 0.3, 1e-4  # an irrelevant input's effect, over the surrogate's error or else the spread
LARGEST_GROUP = 4  # of symmetric inputs, since every smaller subset is tried first
MISFIT = 3.0  # the mean square, in standard errors, that refutes a structure
TREND = 3.0  # standard errors of a slope that refutes additivity
DOUBT, SYMMETRY_DOUBT = 0.1, 0.2  # the most that still lets a test count as support
ADDITIVITY_DOUBT = 0.03  # most smooth functions of two inputs come close to it
SHARPEST = 0.2  # the share of the points at which the doubt must be that small
TOLERANCE = 3e-4  # of the scale: without noise, the posterior can be surer than it should be
DENOMINATORS, ROUNDING = (1, 2, 3), 0.15  # of a power in a scaling; how far its numerator may be from whole
LINES, RIVALS = 6, 3  # lines of merges to follow, and merges of one pair: noise can favour a wrong one
FUNCTION_COST = 1.5  # the factor by which a function in a merge has to lower the misfit

# The model of an inner function
SUMMAND_DEGREE, INNER_DEGREES = 7, {2: 6, 3: 5, 4: 4}  # of its polynomial; the latter by number of inputs
DECAY = 0.35  # the prior's size of a coefficient, beside that of one degree lower
ALIGNING_RIDGE = (
    20.0  # the prior's weight against the surrogate's slopes, whose errors are far from independent
)
INNER_STEPS = 4  # of Gauss-Newton, from a start that is near
MOST_MODELS = 4  # of one kind for one table, since each costs twice as much as the surrogate
DEPARTURES = (1e-3, 1e-2)  # from the structure, beside the inner function: what is let pass, and looked for
LEVEL = 0.025  # of each of the two tests for those departures
LEAD = 1.64  # standard errors by which the free surrogate may predict better, if the group is all inputs

# The parts
MOST_BASES, HIGHEST_POWER = 200, 12  # of dimensionless groups, whose powers are written out as products
SPLIT_ANCHORS = 30  # central rows; a product is cut through the one that is furthest from 0
INNER_ANCHORS, ANCHOR_POINTS = 8, 100  # sections of an inner function, and the rows that compare them

# Their search
SHORTEST_SEARCH = 5_000  # evaluations on one target; shorter ones follow the other parts sooner
SEARCH_GROWTH = 3  # later ones get the part's evaluations so far over this, as its target settles
BETTER = 1e-3  # the share by which a longer formula must lower a part's loss to be kept
LAST_SEARCHES = 6  # for each part on average, once the whole space is exhausted
SHAPE_LENGTHS = (8, 12, 18)  # the most tokens, in one search of shapes after another
ELBOW = 0.4  # what a node costs in log loss, where a true formula has to stand out from polynomials
PARSIMONIES = (ELBOW, 1.0, 0.15, 0.03, 0.003)  # each picks a formula for every part, to be recombined
PART_STEPS, REFIT_STEPS = 10, 25  # to refit a part and a recombined formula, which start near their optimum
