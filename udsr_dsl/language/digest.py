"""A short name for what a spec says, by which saved work is matched to it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from udsr_dsl.errors import Span
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.nodes import Block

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
    return bool(_plain(one.program.statements) == _plain(other.program.statements))


def _plain(value: Any) -> Any:
    name = type(value).__name__
    if isinstance(value, Span):
        return None
    if isinstance(value, type):
        return value.__name__
    if is_dataclass(value):
        return [name, *(_plain(getattr(value, field.name)) for field in fields(value))]
    if isinstance(value, Mapping):
        return _plain(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(repr(_plain(member)) for member in value)
    if isinstance(value, tuple | list):
        stored = _STORED_FIELDS.get(name, len(value))
        return [_STORED_NAMES.get(name, name), *map(_plain, [*value[:stored], *filter(None, value[stored:])])]
    return value
