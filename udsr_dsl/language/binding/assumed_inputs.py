"""Standing in for the table when a spec leaves its inputs to the data and there are none."""

from __future__ import annotations

from udsr_dsl.errors import fault
from udsr_dsl.language.bound import Column
from udsr_dsl.language.checking.columns import assume_inputs
from udsr_dsl.language.checking.scope import LEAVES, RESERVED, TOKENS_AND_SETS, Role, role_of
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.mentions import mentions
from udsr_dsl.language.syntax.nodes import Program


def inputs_without_table(program: Program, faults: Faults) -> list[Column]:
    """It is a fault to assume one that is a slip of the keyboard from a name that would fit its place."""
    inputs = assume_inputs(program, ["x1", "x2"])
    roles = RESERVED | {line.name.text: role_of(line) for line in program.declarations}
    values = {word.text for word, is_value in mentions(program) if is_value}
    for column in inputs:
        fitting = (*LEAVES, Role.SET) if column.name in values else TOKENS_AND_SETS
        for name, role in roles.items():
            if column.span and role in fitting and _is_slip(column.name, name):
                hint = f"did you mean `{name}`? If it is a column, declare it with `input` or pass the data"
                faults.add(fault("unknown-name", f"unknown name `{column.name}`", column.span, hint))
                break
    return inputs


def _is_slip(written: str, known: str) -> bool:
    """Other case, two letters swapped, or one letter added, dropped or changed.

    A changed letter counts only in longer names (`tau` is not `tan`), and digits never (`mass2`, `mass1`).
    """
    if len(written) < 3 or len(known) < 3 or abs(len(written) - len(known)) > 1:
        return False
    one, other = written.lower(), known.lower()
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    if any(character.isdigit() for character in one + other):
        return False
    if len(one) == len(other) == 1:
        return len(written) > 3
    return len(one + other) <= 1 or (len(one) == 2 and one == other[::-1])
