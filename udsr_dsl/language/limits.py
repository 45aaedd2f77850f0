"""How large a spec and a table may be. Past a limit it is refused before the work is done."""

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
MAX_ORDER = 1_000  # of `fourier`
MAX_PROPERTIES = 128  # each may take several of the fitting kernels' outputs
MAX_SEARCHED_PARAMS = 160  # which leaves the fitting kernels room for a formula's own numbers

# What any time limit has room for, and what a longer one has for each of its seconds.
QUICK_TERMS, TERMS_PER_SECOND = 6_000, 1_000
QUICK_INPUTS, INPUTS_PER_SECOND = 1_000, 20
QUICK_PROPERTIES, PROPERTIES_PER_SECOND = 24, 4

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
