"""The tuning numbers of `powers`, each with what it trades off.

They were set by trial on SRBench's Feynman problems and on textbook laws. `shapes.py` has the odds of each
shape, and `fitting/description_length.py` the prices of a form's parts. A pair named `_RANGE` bounds a
uniform draw, and a `_SPREAD` is the standard deviation of a logarithm.
"""

from __future__ import annotations

from udsr_dsl.numerics.least_squares import Schedule

# Its share of the budget, in evaluations
OPENING = 20_000  # before any other component, or its share of a smaller budget: most laws fall here
FALLBACK, FALLBACK_SHARE = 200, 5  # samples from the priors, or one in so many, in case no form is admitted
FIRST_ROUND, ROUND = 8_000, 20_000  # the first is short, because it cannot know yet whether there is noise
TRIAL_ROUNDS = 3  # after which it gives up, if the rules have kept all of its forms from the front

# A round
ROWS, REVIEW_ROWS = 64, 256  # to search on and to review on; without noise a few tell forms apart
NOISY_ROWS, NOISY_REVIEW_ROWS = (1_024, 256), 4_096  # with noise; more rows see more, and allow fewer steps
WIDE_EVERY = 3  # noisy rounds, one has the larger size
RESTARTS = 0.25  # of the rounds on few rows start afresh, to leave a poor optimum
SMALL_TABLE, LINE = 512, 3  # rows, up to which noisy rounds come in lines of so many
TARGET_POWERS = 2, -1, -2  # that get rounds of their own, each after one on the target itself
ONE_SIGN = 0.9  # the mean sign of the target, above which it has such powers
MOSTLY_NOISE = 0.15  # the agreement of neighbouring residuals, below which a round takes many rows
PARTLY_NOISE = 0.7  # the same, after a round without progress
DOUBT, STRICT_EVERY = 2.0, 4  # standard errors of that agreement, which all but one round in so many allow
POOR = 0.03  # a loss at which a few rows would mostly be overfitted, noise or not
BORROWED = 6  # finalists of other components that seed a round; each costs it a fit and a visit
SIMPLIFYING_VISITS = 2  # to an exact form's neighbours, before the round ends early
ABOVE_NOISE = 10  # times the noise, from which on a row shows a correction of a few percent
FAINTEST = 1e-6  # of the target's spread; smaller rows are weighted as if they had this size
FLOOR = 1e-22  # the loss of an exact fit

# Under a model
AFRESH_EVERY = 3  # rounds of a hole, one takes the params at their starts, since the favourite's may mislead
GROUP_ROWS, POOLED_EVERY = 20, 3  # a group with so many rows is searched alone, but for one round in so many
IDLE_ROUND = 1_000  # evaluations, for a round in which the form cannot be inverted on any row
MATCHED, MATCH_PARSIMONY = 2, 0.15  # forms of a free round that holes are taken from, and how they are ranked

# Its review
REMEMBERED = 1_000  # forms that are not reviewed or scanned again; each takes a few kilobytes
RIVALS, RIVALS_LOOKED_AT = 12, 40  # new forms off the round's front, which noise leaves in the running
IN_THE_RUNNING = 7.0  # complexity behind the shortest description, which snapping may make up
FAR_BEHIND = 3.0  # times the favourite's loss, from which on a root or a fraction adds nothing to the front
MANY_MORE, ROUNDED_AGAIN = 2, 3  # times the rows of the round, on which so many forms are rounded again
MOST_ROUNDED = 16  # nodes, since rounding on many rows costs about the cube of a form's size
GRACE = 0.3  # seconds past the deadline, which come out of those for tidying
PARSIMONY = 0.05  # of log loss for a unit of complexity, in choosing what to review first

# The variables
FEW_ZEROS = 0.15  # the share of the rows that may be set aside because a variable is 0 there
MARGIN = 0.05  # of its range, by which the origin of a shifted input lies below its least value
LOG_OF_NOTHING = -300.0  # below this logarithm, a variable is 0
ORDERS_TRIED = 12  # of the leaves, each of which gives a basis of groups; more might find a plainer one

# The price of complexity, in log loss per unit. Each step draws one between a lowest and a highest.
PARSIMONY_LIMITS = 0.03, 2.0  # of the highest, which follows the log loss gained so far
GAIN_UNITS, NOISY_GAIN_UNITS = 4, 12  # the units of complexity that this whole gain may be worth
LOWEST_PARSIMONY = 0.4  # without noise any added part lowers the loss, so a part must earn much
NOISY_PARSIMONY_ROWS = 4.5  # over the rows: about what a unit adds to the description length
ACCURATE_PARSIMONY = 0.3  # picks the form that lends its power laws to the one being grown
VISIT_COMPLEXITY = 3.0  # times the root of its visits, so that a form that was often tried gives way
RENEWED = 0.9  # a form whose loss falls to this share is as good as new, and its visits are forgotten
RIVAL_ROWS = 20  # over the rows: a share of the loss that the sample cannot tell from luck

# One step. More forms find more in a step, and leave fewer steps.
GROWN, RESHAPED, FINISHED = 18, 10, 2
CUT_BACK = 0.4  # the chance that a form tried before first loses a part, which may stand in for the right one
CUTS_TRIED = 2
ALL_LOOSE = 12  # with more variables than this, only a few beyond those in use are given powers
# Chances to fit more, which costs time and risks overfitting.
FREE_UNUSED, FREE_NEW, FREE_BRACKETS, FREE_WAVES, SECOND_START = 0.5, 0.6, 0.5, 0.2, 0.4
SAME_COST = 1e-3  # brief fits whose costs differ by less have reached one function, so only one goes on
SIMPLER, SWAPPED = 30, 20  # neighbours that are tried of an exact form
NEARLY_EXACT = 1e-10  # the loss up to which such a neighbour is fitted to the end

# A step sideways, under noise.
SIDEWAYS = 0.35  # of the steps
SIDEWAYS_WEAR = 1.5  # the complexity that each such step adds to the form that it starts from
FREE_SIDEWAYS = 0.35  # the chance that a later step from a form fits exponents too
SHIFTED_HOST = 0.4  # the chance that a term is also multiplied or divided by the power law of its new factor
NEIGHBOURS, EXCHANGES, FINISHED_SIDEWAYS = 40, 30, 4
PLAIN_INSTEAD = 0.3  # the chance that the new shape is a wave or a difference
KIN_TOO = 0.25  # the chance that other parts in the same variables go with the one that is exchanged
PLAIN_START = 0.5  # the chance that a function of a power law starts from that coefficient too
OWN_AGAIN = 0.6  # the chance that it may instead start from a coefficient that it has in the form
PLAIN_PEAKS = 0.02, 100.0  # of a power law in the data's own units, if it is to start with a coefficient of 1
SLIGHT_POWER = 0.2  # below which a power law is close to 1 plus a logarithm

# The scan of all functions of one power law.
ONE_LAW = 4  # familiar pieces: the law, its square, and their inverses
SCAN_EVERY, SCANNED_KEPT = 12, 20  # steps, after which the shortest description is looked at; and forms
SMALL_RATIO, SMALL_RATIOS = 0.02, 3  # below which a term may be a correction to another; and how many to sum
SERIES_TERMS = 24  # of an expansion that are looked at, since every pair is compared

# Whole forms, drawn at random.
DRAWN_SHARE = 0.55  # of a round's work, over the root of the number of variables, since more make draws miss
DRAWN, DRAWN_STARTS = 160, 2  # forms in a step, and starts for each
DRAWN_KEPT, DRAWN_FINISHED = 32, 8  # that go on after a first few steps, and after more
DRAWN_PARTS = (2, 3, 4, 5), (6, 34, 40, 20)  # and their odds; the fewer the parts, the fewer forms there are
WHOLE = 0.75  # the chance of whole forms, over the root of the number of variables; or else they are grafts
GRAFTED_ON = 6  # forms with the shortest descriptions, from which draws take their laws or their host
GRAFTED_PARTS = (1, 2, 3), (25, 45, 30)  # and their odds
GRAFT_ADDED, GRAFT_REPLACES = 0.3, 0.5  # chances that it is a new term, and that an older factor gives way
CORE_ODDS = 0.8  # of an older factor or a plain wave in place of a power law: it saves drawing what is known
CORE_POWERS = (1, 0.7), (-1, 0.2), (2, 0.1)  # and their shares of those odds
ANEW, TWO_ANEW = 0.5, 0.35  # chances that grafts replace all that the host makes of a variable, and of two
OUTER_SPLIT, INNER_SPLIT = 0.45, 0.2  # chances that a sum has a further term, which then halve
DRAWN_OFFSET, LEAD_IN_OFFSET = 0.4, 0.6  # chances of an added number, and that it has the leading law too
DRAWN_LEAF, TWO_FACTORS = 0.4, 0.5  # chances of a power law beside a term's factors, and of a second factor
SINGLE_LAWS = 0.4  # the chance that single variables are drawn too, beside the laws of the best form
DRAWN_SPREAD = 1.2  # the most by which the logarithm of a first number is moved
DRAWN_DECAY, DRAWN_ROOT, DRAWN_MINUS = 0.7, 0.7, 0.4  # chances: exp falls, a square has a root, a sum falls
DRAWN_RISE = 0.35  # the chance of 1 - exp(u), whose root at u = 0 no fit would reach from another number
NEAR_END = 0.7  # the most by which the root of a falling sum lies outside the data, as a share

# Greedy growth, under noise. It is cheap for each piece, and never revises an exponent.
ROUGH = 0.03  # of the loss of a constant; such a fit needs many more pieces
GREEDY_IF_ROUGH, GREEDY_OTHERWISE = 0.6, 0.15
GREEDY_PIECES, GREEDY_GROWN = 5, 5
GREEDY_TOLL = 2  # the complexity that a piece must pay for

# Stages of a fit, each as its steps and its first damping. The nearer the optimum, the less damping.
LINEAR_SOLVE = 1, 1e-9
BRIEF, BRIEF_OLD, BRIEF_NEW, BRIEF_GREEDY, BRIEF_CUT = (14, 1e-3), (6, 1e-3), (9, 1e-3), (4, 1e-3), (8, 1e-3)
FIRST_DRAWN, SECOND_DRAWN = (5, 1e-2), (15, 1e-3)
FINISH, CAREFUL, REFIT = (20, 1e-4), (20, 1e-5), (15, 1e-6)
SIMPLIFY, SIMPLIFY_ALL = (6, 1e-4), (10, 1e-5)
AFTER_ROUNDING, AFTER_CUT, AFTER_ONE, AFTER_PASS = (8, 1e-6), (5, 1e-5), (14, 1e-6), (4, 1e-5)

# The descent. Exponents and coefficients form long curved valleys, so it keeps more damping than
# `fitting` does, and gives up sooner on a poor fit, of which it sees many.
SCHEDULE = Schedule(
    close=0.1,
    after_close=0.02,
    fair=0.3,
    after_fair=0.15,
    after_refusal=15.0,
    enough=0.3,
    least_promise=1e-9,
    exact=1e-26,
)
SLIGHT_ROWS = 0.15  # over the rows: a share of the loss that is well below what noise would explain
RECOVERABLE = 1.0  # a loss; a trial that is worse than a constant has left its valley for good
RECOVERY_STEPS, RECOVERY_GAIN = 3, 0.5  # they go on while each leaves less than this share of the loss
RESTART_FLIP = 0.4  # a second start flips a new coefficient's sign with this chance,
RESTART_LOGS = 4.0, -2.3  # and scales it by a factor whose logarithm has this width and lower end

# Rounding exponents.
ROUNDING_PASSES = 4  # between refits; more are safer and slower
FEWEST_WEIGHED_ROWS, ALL_ROUNDED_ROWS = 4, 3  # told of fewer rows than the first, it rounds every exponent
FAR = 0.3  # after moving an exponent further, the first order no longer holds for the next
MISLED = 0.1  # a loss at which the others' first-order moves are taken back
RIDGE, REDUNDANT = 1e-12, 1e9  # from this scaled variance on, the other numbers can make up for any change

# Choosing a piece and its place.
SITES, LOOKED_AT = 3, 300  # nodes in each step, and pieces of one shape at each; scoring costs their product
OUTERMOST_FAVOUR = 0.4  # added to a uniform draw; most missing parts belong near the top
GREED, GREEDY_GREED = 2.0, 5.0  # the power of its first-order gain to which a piece's odds are raised
LEAST_GAIN = 0.22  # of the best; the first order misjudges pieces that are far from their place
# Odds for a sum, and for a term with a power law or another piece: more where there are more ways to use it.
AT_SUM, LAW_AT_TERM, OTHER_AT_TERM = 1.5, 4.0, 2.0
BLIND_FAMILIAR, BLIND = 0.6, 0.2  # chances to take any piece of a shape instead of the best
HIGHEST_POWER, POWER_SPREAD = 6, 0.6  # of a piece that multiplies a term, about its first-order estimate

# The first numbers of a new part. The fit only finds an optimum that they are near to.
SIZE_SPREAD, BRACKET_SPREAD = 1.2, 1.0
SMALL = 0.1  # of what it is added to, where nothing hints at a size: the fit so far is not spoilt
OWN_SIZE, VARIED_BRACKET = 0.3, 0.5  # chances to ignore the first-order size, and to vary it
PIECE_POWERS = 1.0, 1.0, 1.0, -1.0, 2.0, -2.0  # a power law takes one of the first four
BRACKET_POWERS = 1.0, 1.0, -1.0, -1.0, -1.0, 0.5, -0.5, 2.0, -2.0
NEAR_POLE, CROSSING, SHRUNK_RANGE = -0.9, 0.5, (0.3, 0.95)  # a bracket that would near 0 is mostly shrunk
LARGEST_ARGUMENT, RISE_RANGE = 30, (0.5, 6.0)  # of an exponential, alone and in a bracket
TURN_AT_A_ROW = 0.3  # the chance that an exponential in a bracket instead has its argument -1 at some row
UPRIGHT, UPRIGHT_RISE, PLUS_RISE, SHIFTED_LOG = 0.6, 0.5, 0.35, 0.6  # chances of the first choice in each ±

# Drawing pieces. The odds of the EXPONENTS favour those that are common in laws.
EXPONENTS = 1, -1, 2, -2, 3, -3, 0.5, -0.5
LAW_DRAWS = 600, 2.5, (36, 26, 14, 10, 3, 3, 5, 3)  # how many, the usual variables in one, odds in percent
LOG_DRAWS = 40, 1.5, (50, 50, 0, 0, 0, 0, 0, 0)
ANGLE_DRAWS = 60, 2.0, (60, 34, 4, 2, 0, 0, 0, 0)
DENSITY_RANGE = 0.3, 1.7  # times the usual variables, so that short and long products both occur
MOST_PAIRS, BUMPS, RAMPS, SCANNED_WAVES = 60, 120, 80, 400  # more cost memory, and time in each round
LOG_SPREAD = 3  # of the number that divides a logarithm's argument
BUMP_RANGE, RAMP_RANGE = (-1, 4), (-1, 1.8)  # logarithms of a rate, in units of the variable's spread
RADIANS = 0.05, 70.0  # across the middle of the data: a slower wave is a line, and few rows alias a faster
SCANNED_RADIANS, MIDDLE = (0.5, 0.8 * RADIANS[1]), (0.15, 0.85)  # the least and the width, between quantiles

# First-order scores.
INDEPENDENT = 1e-12  # the share of a derivative's square that must be new for it to count
GAIN_RIDGE = 1e-7  # keeps a piece that the form already spans from promising much

# Spelling: what is added to the length of a bracket that is multiplied through by a leaf.
DIVIDES_BY_SIGNED, DIVIDES = 10.0, 0.01  # the first would put a pole inside the data; the second breaks ties
LEAVES_ROOT = 0.9  # a leaf taken out of a root needs a root of its own
MOST_REPEATS = 12  # a higher whole power is no longer multiplied out

# Work, counted in evaluations, each of which takes about as long as screening one expression.
PASSES_PER_EVALUATION = 8  # over a tile
PRODUCTS_PER_PASS, INVERSION_PER_PASS = 100, 4000  # dot products, and the cube of the fitted numbers
LINEARISING = 70  # for the work in Python that goes with it
