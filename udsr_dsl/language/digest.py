"""A short name for what a spec says, by which saved work is matched to it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

from udsr_dsl.errors import Span
from udsr_dsl.expression.tree import Symbol, substitute
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.nodes import Alternative, Block, HoldoutLine, PropertyLine, RuleLine

# Benchmark records and trained weights store digests. Those hold the name of each class of node and the order
# of its fields, so a class that is renamed keeps its stored name here.
_STORED_NAMES = {"EquationLine": "Equation"}
# The fields of a node beyond so many count only where a spec uses them.
_STORED_FIELDS = {"EquationLine": 6, "ColumnLine": 6, "NoiseLine": 1}


def digest(spec: CheckedSpec) -> str:
    """Of the statements of the spec and of the files that it uses, except for `pipeline` and `stop`.

    Comments, blank lines and the places of the files make no difference.
    """
    statements = [
        line
        for line in spec.program.statements
        if not (isinstance(line, Block) and line.keyword in ("pipeline", "stop"))
    ]
    return hashlib.sha256(repr(_plain(statements)).encode()).hexdigest()[:16]


def same_statements(one: CheckedSpec, other: CheckedSpec) -> bool:
    """However they are laid out."""
    return bool(_plain(one.program.statements, False) == _plain(other.program.statements, False))


def _plain(value: Any, with_layout: bool = True) -> Any:
    """Layout shows where a line keeps its own text, and in the name of a grammar's `CONST(...)`."""
    name, plain = type(value).__name__, partial(_plain, with_layout=with_layout)
    if not with_layout and isinstance(value, HoldoutLine | PropertyLine | RuleLine):
        value = value._replace(text="")
    if not with_layout and isinstance(value, Alternative):
        numbered = {item: Symbol(str(i)) for i, item in enumerate(value.items)}
        return plain([value.left, substitute(value.right, numbered), *value.items.values()])
    if isinstance(value, Span):
        return None
    if isinstance(value, type):
        return value.__name__
    if is_dataclass(value):
        return [name, *(plain(getattr(value, field.name)) for field in fields(value))]
    if isinstance(value, Mapping):
        return plain(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(repr(plain(member)) for member in value)
    if isinstance(value, tuple | list):
        stored = _STORED_FIELDS.get(name, len(value))
        return [_STORED_NAMES.get(name, name), *map(plain, [*value[:stored], *filter(None, value[stored:])])]
    return value
