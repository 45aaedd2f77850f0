"""How large a spec and a table may be. Past a limit it is refused before the work is done."""

from typing import NamedTuple

MAX_CHARACTERS = 100_000
MAX_FILES = 20
MAX_DECLARATIONS = 500
MAX_ARITY = 4
MAX_HOLES = 32
MAX_TARGETS = 32

# Of one formula, with its defs, features and consts written out. The depth keeps recursive
# walks of a tree well inside Python's stack.
MAX_DEPTH = 100
MAX_SIZE = 2_000

MAX_TERMS = 50_000
MAX_TERMS_IN_ALL = 200_000
MAX_POWER = 100
MAX_ORDER = 10_000  # of `fourier`; a higher one takes seconds to write out
DEFAULT_TERMS = 6_000  # of a basis that the user did not write


class Room(NamedTuple):
    """What any time limit has room for, and what a longer one has for each of its seconds."""

    always: int
    per_second: int


TERMS, INPUTS, PARAMS = Room(13_000, 4_000), Room(1_500, 200), Room(170, 40)
LINES, LINES_OF_A_FIT = Room(72, 30), Room(400, 150)  # of `require`
DEAR = 3  # times as much counts a term that is a wave, or a line about a slope or a curvature

# Of a grammar with one token to a production.
MAX_NONTERMINALS = 200
MAX_PRODUCTIONS = 2_000

MAX_LOG_SIZE = 346  # of a unit in SI, which allows 1e-150 to 1e150

MAX_ROWS = 50_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 200_000_000
MAX_FILE_BYTES = 4_000_000_000
MAX_LINE = 10_000_000

MAX_FAULTS = 25
