"""A benchmark problem: its known formula, and the rows that one run trains and is judged on."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from udsr_dsl.errors import DataError, Diagnostic, UdsrError, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Symbol, call
from udsr_dsl.language.faults import listing
from udsr_dsl.language.syntax import notation
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.scanner import BREAK, scan

TARGET = "target"  # the header
MOST_TRAIN_ROWS = 10_000  # as in SRBench
REACH = 2
_SPELLINGS = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "ln": "log", "Abs": "abs"}

Columns = dict[str, np.ndarray]
# It draws rows to train on, so many or else as usual, and rows to test on.
Splitter = Callable[[np.random.Generator, int | None], tuple[Columns, Columns]]


@dataclass(frozen=True)
class Problem:
    """`digest` changes with the data or the formula. `load` reads the data, which may be large.

    `rounding` is SRBench's, which suits only constants near 1. An answer must hold `reach` times as far out.
    """

    name: str
    digest: str
    truth: Expr | None
    load: Callable[[], Splitter]
    rounding: bool = True
    reach: float = REACH


def rows_at(columns: Columns, rows: np.ndarray) -> Columns:
    return {header: column[rows] for header, column in columns.items()}


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except UdsrError as error:
        raise DataError(*(replace(d, message=f"{path}: {d.message}") for d in error.diagnostics)) from None
    except gzip.BadGzipFile as error:
        hint = "in a clone of PMLB, fetch the data with `git lfs pull`"
        raise DataError(Diagnostic("unreadable", f"cannot unpack {path}: {error}", hint=hint)) from None
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {reason}")) from None


def read_truth(text: str, inputs: Collection[str]) -> Expr:
    """A formula of built-in operators and `inputs`. Any other text raises `SpecError`."""

    def checked(node: Expr) -> Expr:
        if isinstance(node, Symbol) and node != PI and node.name not in inputs:
            hint = f"they are: {listing(inputs)}"
            raise fault("unknown-name", f"`{node.name}` is not a column", None, hint)
        if not isinstance(node, Apply):
            return node
        name, args = _SPELLINGS.get(node.name, node.name), tuple(map(checked, node.args))
        if name == "cot" and len(args) == 1:
            return call("inv", call("tan", *args))
        if name not in OPERATORS or OPERATORS[name].arity != len(args):
            raise fault("unknown-name", f"there is no function `{name}` of {len(args)} operand(s)", None, "")
        return Apply(name, args)

    lexemes = [lexeme for lexeme in scan(text, "<formula>") if lexeme.kind != BREAK]
    if not lexemes:
        raise fault("syntax", "the formula is empty", None, "")
    return checked(notation.formula(parse_or_explain(lexemes, "formula").children[-1]))
