"""The tuning numbers for scoring expressions, each with what it trades off."""

from __future__ import annotations

from typing import NamedTuple

from udsr_dsl.formulas.fitting.workspace import MAX_TERMS
from udsr_dsl.numerics.least_squares import Schedule


class Effort(NamedTuple):
    """How hard to fit. `polish` refits a LINEAR found by inversion against the target itself.

    Where no closed form exists, it chooses terms and fits everything for up to `rounds` rounds.
    `ways` limits the choices of dimension that are tried for LINEARs whose place leaves it open.
    """

    starts: int
    steps: int
    tolerance: float
    terms: int
    extra_terms: int
    rounds: int
    ways: int
    polish: bool
    enough: float = 0.0  # a loss at which no further start is tried


# Screening only has to rank expressions. The few that it promotes get the careful fit, on more rows.
QUICK = Effort(starts=1, steps=10, tolerance=1e-3, terms=8, extra_terms=3, rounds=3, ways=6, polish=False)
CAREFUL = Effort(
    starts=4, steps=60, tolerance=1e-5, terms=MAX_TERMS, extra_terms=10, rounds=8, ways=64, polish=True
)
SCREEN_ROWS, CAREFUL_ROWS = 128, 1_024
CAREFUL_CELLS = 1 << 23  # a very large basis gets fewer rows
SCREEN_GROUP_VALUES, CAREFUL_GROUP_VALUES = 32, 96  # each is one more number to fit
LEAST_SHARE = 16  # expressions that make it worth waking a thread
# Breaking a property multiplies a loss, and adds to it by the violation and once, so exact fits pay too.
BREACH_FACTOR, BREACH_RATE, BREACH_TOLL = 2, 0.1, 1e-4

# The descent. Many expressions are nearly linear in their numbers, so it sheds its damping fast.
FIRST_DAMPING = 1e-4
SCHEDULE = Schedule(
    close=1e-3,
    after_close=1e-3,
    fair=0.5,
    after_fair=0.2,
    after_refusal=30.0,
    enough=0.9,
    least_promise=0.0,
    exact=0.0,
)
LEVELLING_TOLERANCE = 1e-2  # of the rough fit before a LINEAR's first terms are chosen
ROUND_GAIN = 0.9  # terms are chosen again only if the last round left less than this share of the loss

# Starts.
START_ATTEMPTS = 3  # random starts tried when a start is not finite
NEGATIVE_START, START_LOGS = 0.35, 5.0  # the chance of a minus, and the width of the logarithm of the size
WARM_START = 0.5  # the share of single starts from the best params so far; the rest can leave their basin
INTEGER_EXPONENTS = (2.0, 3.0, -1.0, -2.0, 4.0, -3.0, 5.0, -4.0, 6.0, 1.0)  # of equal fits, the first wins

# Screening in float32.
NEAR_EXACT = 1e-5  # a lower loss is found again in float64, since rounding could be much of it
MODERATE_DECADES = 5  # from 1, for the sizes in a table; a product of seven is still in range
MODERATE_OFFSET = 300.0  # a column's size over its range, which leaves its differences four digits
PLAINLY_NEGATIVE = 1e-2  # an operand of sqrt or log that is nearer to 0 may be negative by rounding alone
RIDGE = 1e-6  # about the rounding error of a product of two rows, as a share of their lengths
LEAST_REMAINDER = 1e-5  # of the squares of a term or of the goal, once the chosen terms are taken out
