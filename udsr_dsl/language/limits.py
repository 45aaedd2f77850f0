"""How large a spec may be. Past a limit it is refused before the work is done."""

MAX_CHARACTERS = 100_000
MAX_FILES = 20
MAX_DECLARATIONS = 500
MAX_ARITY = 4

# Of one formula, with its defs, features and consts written out. The depth keeps recursive
# walks of a tree well inside Python's stack.
MAX_DEPTH = 100
MAX_SIZE = 2_000

MAX_TERMS = 50_000
MAX_TERMS_IN_ALL = 200_000
MAX_POWER = 100

MAX_FAULTS = 25
