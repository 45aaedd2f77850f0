"""Signatures as the tables that kernels read. Every dimension and factor in them is a modular code."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.space import costs
from udsr_dsl.formulas.space.costs import NO_COSTS, Costs, Move
from udsr_dsl.formulas.space.signatures import Signature
from udsr_dsl.numerics.modular import code_of, residue
from udsr_dsl.units.dimensions import Dimension, Equations, operand, unknown

WILD = -1  # a dimension that only the whole expression settles

# Columns of `tokens`. FORMS and DOMAIN each start a pair that bounds some rows of that table. FIXED is
# the dimension that the token has whatever its operands are, if there is one. ALIKE is the first token with
# the same signature. Unless it is 0, RAISES undoes the likeliest exponent of a `^`.
ARITY, EXPONENT, RAISES, UNSETTLED, FRESH, FORMS, _, DOMAIN, _, FIXED, ALIKE = range(11)
# Columns of `slots`. An operand is FREE to take any dimension, or else is SHIFT plus the earlier operands
# times the FACTORS. After the last operand comes the result, which is FREE if it is wild. INVERSE undoes an
# operand's factor in the result, LATER counts the later operands that have one, and COPIES those that must
# equal this one.
FREE, INVERSE, LATER, COPIES, SHIFT, FACTORS = range(6)


class UnitTables(NamedTuple):
    """The last token is the model, whose operands are the holes."""

    tokens: np.ndarray  # [token, column]
    slots: np.ndarray  # [token, operand or result, column]
    forms: np.ndarray  # a token's result, then its zeros: [row, (shift, each `?` param, each operand)]
    domains: np.ndarray  # the dimensions that each LINEAR can take, and the exponents that `^` can
    costs: np.ndarray  # see `costs.hash_table`
    beyond: np.ndarray  # [hole, (fewest, likely)]: the costs of a dimension that is not in the table
    params: int  # how many `?` params are open


def compile_units(table: Sequence[Signature], holes: Sequence[range]) -> UnitTables:
    """`holes` gives the tokens of each hole."""
    forms = [[signature.result or Dimension(), *signature.zeros] for signature in table]
    params = sorted({name for group in forms for form in group for name in _params(form)})
    widest = max(signature.arity for signature in table)
    variables = [*params, *map(operand, range(widest))]
    slots = np.array([_slots(signature, widest) for signature in table], np.int64)
    form_ends = np.cumsum([0, *map(len, forms)])
    domains = [[*map(code_of, signature.domain), *map(residue, signature.raises)] for signature in table]
    domain_ends = np.cumsum([0, *map(len, domains)])
    first_alike: dict[Signature, int] = {}
    tokens = [
        (
            s.arity,
            WILD if s.exponent is None else residue(s.exponent),
            residue(1 / Fraction(next((power for power in s.raises if power not in (0, 1)), 1)))
            if s.raises
            else 0,
            any(map(_params, forms[t])) or (s.result is None and not s.raises and not s.terms),
            s.result is None,
            *form_ends[t : t + 2],
            *domain_ends[t : t + 2],
            WILD
            if slots[t, s.arity, FREE] or slots[t, s.arity, FACTORS:].any()
            else slots[t, s.arity, SHIFT],
            first_alike.setdefault(s, t),
        )
        for t, s in enumerate(table)
    ]
    tokens[-1] = (*tokens[-1][:UNSETTLED], False, *tokens[-1][UNSETTLED + 1 :])
    per_hole = [_costs(table, slots, hole, slots[-1, i]) for i, hole in enumerate(holes)]
    return UnitTables(
        np.array(tokens, np.int64),
        slots,
        np.array([_row(form, variables) for group in forms for form in group], np.int64),
        np.array([code for domain in domains for code in domain], np.int64),
        costs.hash_table(per_hole),
        np.array([(sure.beyond, likely.beyond) for sure, likely in per_hole], np.int64),
        len(params),
    )


def _params(form: Dimension) -> list[str]:
    return [name for name in form.unknowns if not name.startswith("@")]


def _row(form: Dimension, variables: Sequence[str]) -> list[int]:
    return [code_of(form), *(residue(form.exponent(name)) for name in variables)]


@lru_cache(maxsize=1_024)  # most tokens of most spaces have one of a few signatures
def _slots(signature: Signature, widest: int) -> list[list[int]]:
    """Each operand in terms of those before it, once the `?` params have absorbed what they can."""
    operands = [operand(i) for i in range(widest)]
    equations = Equations(
        signature.zeros, lambda name: operands.index(name) if name in operands else math.inf
    )
    forms = [equations.resolve(unknown(name)) for name in operands[: signature.arity]]
    result = equations.resolve(signature.result or Dimension())
    wild = signature.result is None or bool(_params(result))
    factors = [0 if wild else result.exponent(name) for name in operands]
    rows = [
        [
            operands[i] not in equations.solved,
            residue(1 / Fraction(factors[i])) if factors[i] else 0,
            sum(map(bool, factors[i + 1 :])),
            forms[i + 1 :].count(unknown(operands[i])),
            *_row(form, operands),
        ]
        for i, form in enumerate(forms)
    ]
    rows.append([wild, 0, 0, 0, *_row(result, operands)])
    return rows + [[0] * len(rows[0])] * (widest - signature.arity)


def _costs(
    table: Sequence[Signature], slots: np.ndarray, hole: range, root: np.ndarray
) -> tuple[Costs, Costs]:
    leaves, terms, moves, wild = [], list[int](), set(), False
    for t in (t for t in hole if table[t].usable):
        signature, result = table[t], slots[t, table[t].arity].tolist()
        if signature.terms:
            terms += map(code_of, signature.domain)
        elif signature.raises:
            powers = set(map(residue, signature.raises)) - {0}
            moves |= {Move(0, (power,), 2) for power in powers} | {Move(0, (), 3)}
        elif result[FREE]:
            wild = True
        elif signature.arity:
            factors = tuple(filter(None, result[FACTORS:]))
            moves.add(Move(result[SHIFT], factors, 1 + signature.arity - len(factors)))
        else:
            leaves.append(result[SHIFT])
    if wild or not any(leaves + terms):
        return NO_COSTS, NO_COSTS
    goal = None if root[FREE] or root[FACTORS:].any() else int(root[SHIFT])
    # The estimate leaves LINEAR out, because rules seldom allow more than one.
    likely = costs.likely_tokens(leaves, sorted(moves), goal)
    return costs.fewest_tokens(leaves + terms, sorted(moves)), likely
