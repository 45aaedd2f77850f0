"""From tokens to a program. Each token has a snippet of instructions, and a def's snippet is its body."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from udsr_dsl.compiled.jit import helper, inlined
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, size, write_out
from udsr_dsl.fitting.workspace import (
    FIRST_LEAF,
    LINEAR,
    MAX_INSTRUCTIONS,
    MAX_LINEARS,
    MAX_PARAMETERS,
    NUMBER,
    PARAMETER,
    Work,
)
from udsr_dsl.language.bound import Kind, Token
from udsr_dsl.space.automaton import ROOT
from udsr_dsl.space.space import Space

_ARGUMENT = 1 << 30  # in a snippet, `_ARGUMENT + i` is the token's argument i
_SHORT_POWERS = {2.0: "square", 3.0: "cube", -1.0: "inv", 0.5: "sqrt"}

# Columns of `Library.tokens`.
ARITY, SIZE, COMMUTES, _START, _END, _RESULT, _IS_LINEAR = range(7)


class Snippet:
    """The instructions of a written-out formula. `leaves` gives the operand that each name stands for."""

    def __init__(self, leaves: Mapping[str, int]) -> None:
        self.leaves = leaves
        self.instructions: list[tuple[int, int, int]] = []
        self.numbers: list[float] = []

    def emit(self, code: int, left: int = 0, right: int = 0, number: float = 0.0) -> int:
        self.instructions.append((code, left, right))
        self.numbers.append(number)
        return len(self.instructions) - 1

    def add(self, expr: Expr) -> int:
        match expr:
            case Number(value):
                return self.emit(NUMBER, number=value)
            case Symbol(name):
                return self.emit(NUMBER, number=np.pi) if expr == PI else self.leaves[name]
            case Apply("^", (base, Number(value))) if value in _SHORT_POWERS:
                return self.add(call(_SHORT_POWERS[value], base))
        operands = [self.add(arg) for arg in expr.args]
        return self.emit(OPERATORS[expr.name].code, operands[0], operands[-1])


class Library(NamedTuple):
    tokens: np.ndarray  # [token, column]
    instructions: np.ndarray  # all snippets, end to end: [instruction, (code, left, right)]
    numbers: np.ndarray  # [instruction]
    contexts: np.ndarray  # [context, token, (first, following, choice of terms)]
    choices: np.ndarray  # [choice, (start, end, limit)], into `terms`
    terms: np.ndarray  # rows of the sample
    sizes: np.ndarray  # [row of the sample]: what a term adds to the printed formula
    ready: np.ndarray  # [token, row of a leaf]: the row that holds this function of that leaf, or 0


def compile_library(space: Space) -> tuple[Library, list[Expr]]:
    """The library's tables, and the formulas whose values fill a sample from row `FIRST_LEAF` on."""
    spec = space.spec
    leaves = [Symbol(token.name) for token in spec.tokens if token.kind in (Kind.INPUT, Kind.FEATURE)]
    functions = {t: token.name for t, token in enumerate(spec.tokens) if token.arity == 1}
    applied = {(t, leaf): call(name, leaf) for t, name in functions.items() for leaf in leaves}
    basis = [term for token in spec.tokens for term in token.basis]
    columns = list(dict.fromkeys([*leaves, *basis, *applied.values()]))
    row = {column: FIRST_LEAF + i for i, column in enumerate(columns)}
    ready = np.zeros((len(spec.tokens), FIRST_LEAF + len(leaves)), np.int64)
    for (t, leaf), column in applied.items():
        ready[t, row[leaf]] = row[column]
    written = [write_out(column, spec.definitions) for column in columns]
    tokens: list[tuple[int, ...]] = []
    instructions: list[tuple[int, int, int]] = []
    numbers: list[float] = []
    for token in spec.tokens:
        snippet, result, printed = _snippet(token, space, {leaf.name: ~row[leaf] for leaf in leaves})
        stretch = len(instructions), len(instructions) + len(snippet.instructions)
        tokens.append(
            (token.arity, printed, token.name in ("+", "*"), *stretch, result, token.kind is Kind.LINEAR)
        )
        instructions += snippet.instructions
        numbers += snippet.numbers
    table, choices = space.term_choices
    terms = [[row[spec.tokens[choice.token].basis[i]] for i in choice.terms] for choice in choices]
    ends = np.cumsum([0, *map(len, terms)])
    library = Library(
        np.array(tokens, np.int64),
        np.array(instructions, np.int64).reshape(-1, 3),
        np.array(numbers, np.float64),
        np.stack([space.rules.first, space.rules.following, table], axis=-1),
        np.array([(*ends[i : i + 2], choice.limit) for i, choice in enumerate(choices)], np.int64).reshape(
            -1, 3
        ),
        np.array([term for group in terms for term in group], np.int64),
        np.array([0] * FIRST_LEAF + [2 if isinstance(c, Number) else size(c) + 3 for c in written], np.int64),
        ready,
    )
    return library, written


def _snippet(token: Token, space: Space, leaves: dict[str, int]) -> tuple[Snippet, int, int]:
    """A token's instructions, the operand that holds its value, and the nodes it adds to a printed formula."""
    definition = space.spec.definitions.get(token.name)
    parameters = definition.parameters if definition else ()
    snippet = Snippet(leaves | {name: _ARGUMENT + i for i, name in enumerate(parameters)})
    match token.kind:
        case Kind.OPERATOR:
            return (
                snippet,
                snippet.emit(OPERATORS[token.name].code, _ARGUMENT, _ARGUMENT + token.arity - 1),
                1,
            )
        case Kind.DEF if definition:
            return snippet, snippet.add(definition.body), max(1, size(definition.body) - token.arity)
        case Kind.KNOWN:
            return snippet, snippet.add(Number(token.value)), 1
        case Kind.CONST:
            return snippet, snippet.emit(PARAMETER), 1
        case Kind.LINEAR:
            return snippet, snippet.emit(LINEAR), -1
    return snippet, leaves[token.name], 1


@helper
def _resolve(work: Work, reference: int, base: int, top: int) -> int:
    if reference >= _ARGUMENT:
        return work.stack[top - 1 - (reference - _ARGUMENT)]
    return reference + base if reference >= 0 else reference


@inlined
def _note_term_choices(work: Work, library: Library, tokens: np.ndarray) -> None:
    """Walk the contexts to learn which terms each LINEAR may use."""
    work.stack[0], top, unseen = ROOT, 1, work.linears
    for token in tokens:
        top -= 1
        context = work.stack[top]
        if library.tokens[token, _IS_LINEAR]:
            unseen -= 1
            work.linear_choice[unseen] = library.contexts[context, token, 2]
        for link in range(1, -1, -1):
            if library.contexts[context, token, link]:
                work.stack[top] = library.contexts[context, token, link]
                top += 1


@inlined
def assemble(work: Work, library: Library, tokens: np.ndarray) -> bool:
    """Build the program of a legal expression; False if it outgrows the workspace.

    Tokens are read from the end, so parameters and LINEARs are numbered from the end too.
    """
    count = top = work.constants = work.linears = 0
    for t in range(len(tokens) - 1, -1, -1):
        token, base = tokens[t], count
        leaf = ~work.stack[top - 1] if top else -1
        if 0 <= leaf < library.ready.shape[1] and library.ready[token, leaf]:
            work.stack[top - 1] = ~library.ready[token, leaf]
            continue
        for k in range(library.tokens[token, _START], library.tokens[token, _END]):
            if count == MAX_INSTRUCTIONS or work.constants > MAX_PARAMETERS // 2:
                return False
            code = work.code[count] = library.instructions[k, 0]
            if code >= 0:
                work.left[count] = _resolve(work, library.instructions[k, 1], base, top)
                work.right[count] = _resolve(work, library.instructions[k, 2], base, top)
            elif code == NUMBER:
                work.number[count] = library.numbers[k]
            elif code == PARAMETER:
                work.left[count] = work.constants
                work.constants += 1
            else:
                if work.linears == MAX_LINEARS:
                    return False
                work.left[count], work.linear_at[work.linears] = work.linears, count
                work.linears += 1
            count += 1
        result = _resolve(work, library.tokens[token, _RESULT], base, top)
        top += 1 - library.tokens[token, ARITY]
        work.stack[top - 1] = result
    work.size, work.root, work.count = count, work.stack[0], work.constants
    if work.linears:
        _note_term_choices(work, library, tokens)
    return True
