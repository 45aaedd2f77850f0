"""A space as the tables from which programs are assembled.

Each token has a snippet of instructions, and a def's snippet is its body. The model is one more snippet, the
template, which calls the holes. Whatever depends on the inputs alone is a column of the sample instead.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, size, substitute, walk, write_out
from udsr_dsl.formulas.fitting.allowances import Allowances, tabulate
from udsr_dsl.formulas.fitting.branches import models_in
from udsr_dsl.formulas.fitting.formula import number_constants
from udsr_dsl.formulas.fitting.snippets import Snippet
from udsr_dsl.formulas.fitting.workspace import CALL, FIRST_LEAF, LINEAR, PARAMETER
from udsr_dsl.formulas.space.automaton import ROOT
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.space.unit_tables import UnitTables
from udsr_dsl.language.bound import Hole, Kind, Token, argument
from udsr_dsl.numerics.modular import code_of

# In a snippet, these plus i are the token's operand i and the hole's argument i.
OPERAND, ARGUMENT = 1 << 29, 1 << 30

# Columns of `TokenTables.tokens`. NARROWS marks a LINEAR whose terms depend on the dimension of its place.
# A PLAIN token's snippet is an operand alone, or one operator on the token's operands. That is its GIST.
ARITY, SIZE, COMMUTES, HOLE, IS_CONST, IS_LINEAR, NARROWS, PLAIN, GIST = range(9)


class TokenTables(NamedTuple):
    """Snippet t is token t's. Those of terms that hold a parameter follow, and the template is the last."""

    tokens: np.ndarray  # [token, column]
    ranges: np.ndarray  # [token, (low, high)]
    snippets: np.ndarray  # [snippet, (start, end, result)], into `instructions`
    instructions: np.ndarray  # [instruction, (code, left, right)]
    numbers: np.ndarray  # [instruction]
    calls: np.ndarray  # [call, (hole, each argument)], as operands of the template
    outputs: np.ndarray  # operands of the template
    model_size: int  # the template's instructions that the model itself needs
    roots: np.ndarray  # [hole]: its first context
    contexts: np.ndarray  # [context, token, (first, following, choice of terms)]
    choices: np.ndarray  # [choice, (start, end, limit)], into the terms
    terms: np.ndarray  # [call, term]: a row of the sample, or ~snippet
    term_facts: np.ndarray  # [term, (code of its dimension, nodes that it prints as)]
    ready: np.ndarray  # [token, row of a leaf]: the row that holds this function of that leaf, or 0
    units: UnitTables
    allowances: Allowances


class Translation:
    """`columns` fill a sample from row FIRST_LEAF on, and `terms` are the written-out terms on offer.

    `model` has its CONSTs numbered, and `named` lists the parameters in their slots. `outputs` are further
    formulas to evaluate, in which the target's name stands for the model.
    """

    def __init__(self, space: Space, outputs: Sequence[Expr] = ()) -> None:
        self.space, spec = space, space.spec
        self.model, numbers = number_constants(spec.equation.model)
        self.per_group = [param.name for param in spec.params if param.per_group]
        self.named = self.per_group + [param.name for param in spec.params if not param.per_group] + numbers
        self._slots = {name: slot for slot, name in enumerate(self.named)}
        self._inputs = {column.name for column in spec.inputs}
        self._rows: dict[Expr, int] = {}
        self._calls: list[Apply] = []
        self._call_operands: list[list[int]] = []
        self._template = Snippet(self._in_template, self._slots)
        root = self._template.add(self.model)
        self._model_size = len(self._template.instructions)
        target = models_in(self.model, spec.equation.target.name) if spec.equation.target else {}
        self._outputs = [self._template.add(substitute(output, target)) for output in outputs]
        self._snippets = [self._token_snippet(hole, token) for hole in spec.holes for token in hole.tokens]
        self.terms: list[Expr] = []
        self._stated_terms: list[tuple[str, Expr]] = []  # not written out, and each with its hole
        self.tables = self._tabulate(root)
        self.columns = list(self._rows)

    def _row(self, expr: Expr) -> int | None:
        """The row of the sample for a formula of the inputs alone, which is given one if it has none."""
        for node in walk(expr):
            if isinstance(node, Symbol) and node != PI and node.name not in self._inputs:
                return None
            if isinstance(node, Apply) and node.name not in OPERATORS:
                return None
        return self._rows.setdefault(expr, FIRST_LEAF + len(self._rows))

    def _column(self, expr: Expr) -> int | None:
        row = None if isinstance(expr, Number) else self._row(expr)
        return None if row is None else ~row

    def _in_template(self, expr: Expr) -> int | None:
        if isinstance(expr, Apply) and expr.name not in OPERATORS:
            hole = [hole.name for hole in self.space.spec.holes].index(expr.name)
            self._call_operands.append([hole, *map(self._template.add, expr.args)])
            self._calls.append(expr)
            return self._template.emit(CALL, len(self._calls) - 1)
        return self._column(expr)

    def _snippet(self, expr: Expr) -> tuple[Snippet, int]:
        def known(node: Expr) -> int | None:
            if isinstance(node, Symbol) and node.name[0] in "@$":
                return (OPERAND if node.name[0] == "@" else ARGUMENT) + int(node.name[1:])
            return self._column(node)

        snippet = Snippet(known, self._slots)
        return snippet, snippet.add(expr)

    def _token_snippet(self, hole: Hole, token: Token) -> tuple[Snippet, int]:
        if token.kind in (Kind.CONST, Kind.LINEAR):
            snippet = Snippet(self._column, self._slots)
            return snippet, snippet.emit(PARAMETER if token.kind is Kind.CONST else LINEAR, -1)
        return self._snippet(written_token(hole, token, [Symbol(f"@{i}") for i in range(token.arity)]))

    def _ready(self) -> np.ndarray:
        leaves, entries = list(self._rows), {}
        for hole, tokens in zip(self.space.spec.holes, self.space.holes, strict=True):
            usable = [self._snippets[t][1] for t in tokens if not self._snippets[t][0].instructions]
            usable += [i for call_ in self._call_operands for i in call_[1:]]
            for t, token in zip(tokens, hole.tokens, strict=True):
                for leaf in (~i for i in usable if i < 0 and token.arity == 1):
                    entries[t, leaf] = self._row(written_token(hole, token, [leaves[leaf - FIRST_LEAF]])) or 0
        ready = np.zeros((len(self.space.names), FIRST_LEAF + len(leaves)), np.int64)
        for at, row in entries.items():
            ready[at] = row
        return ready

    def _term_operand(self, term: Expr, called: Apply, dynamic: dict[Expr, int]) -> int:
        if (row := self._row(substitute(term, arguments_of(called)))) is not None:
            return row
        if term not in dynamic:
            dynamic[term] = len(self._snippets)
            self._snippets.append(self._snippet(term))
        return ~dynamic[term]

    def _term_tables(self) -> tuple[np.ndarray, ...]:
        """Within a choice, the terms of one dimension stand together."""
        spec, choices, facts = self.space.spec, [], []
        for choice in self.space.term_choices[1]:
            hole = next(
                h for h, tokens in zip(spec.holes, self.space.holes, strict=True) if choice.token in tokens
            )
            dimensions = self.space.signatures[choice.token].terms
            codes = {form: code_of(form) for form in set(dimensions) if form is not None}
            coded = [(codes.get(dimensions[i], 0) if dimensions else 0, i) for i in choice.terms]  # type: ignore[arg-type]
            choices.append((len(self.terms), len(self.terms) + len(coded), choice.limit))
            for code, i in sorted(coded):
                self.terms.append(term := write_out(spec.tokens[choice.token].basis[i], hole.definitions))
                facts.append((code, 2 if isinstance(term, Number) else size(term) + 3))
                self._stated_terms.append((hole.name, spec.tokens[choice.token].basis[i]))
        dynamic: dict[Expr, int] = {}
        pairs = [(term, hole) for term, (hole, _) in zip(self.terms, self._stated_terms, strict=True)]
        terms = [
            [self._term_operand(t, c, dynamic) if c.name == name else 0 for t, name in pairs]
            for c in self._calls
        ]
        return _table(choices, 3), np.array(terms, np.int64), _table(facts, 2)

    def _tabulate(self, root: int) -> TokenTables:
        space, ready = self.space, self._ready()
        choices, terms, term_facts = self._term_tables()
        snippets = [*self._snippets, (self._template, root)]
        ends = np.cumsum([0, *(len(snippet.instructions) for snippet, _ in snippets)])
        widest = max(map(len, self._call_operands))
        tokens = [
            (
                token.arity,
                _printed_size(hole, token),
                token.name in ("+", "*"),
                i,
                token.kind is Kind.CONST,
                token.kind is Kind.LINEAR,
                bool(space.signatures[t].terms),
                *_gist(*self._snippets[t], token.arity),
            )
            for i, hole in enumerate(space.spec.holes)
            for t, token in zip(space.holes[i], hole.tokens, strict=True)
        ]
        return TokenTables(
            np.array(tokens, np.int64),
            np.array([token.range for token in space.spec.tokens], np.float64),
            np.array([(*ends[i : i + 2], result) for i, (_, result) in enumerate(snippets)], np.int64),
            _table([row for snippet, _ in snippets for row in snippet.instructions], 3),
            np.array([number for snippet, _ in snippets for number in snippet.numbers], np.float64),
            np.array([row + [-1] * (widest - len(row)) for row in self._call_operands], np.int64),
            np.array(self._outputs, np.int64),
            self._model_size,
            space.rules.limits[:, ROOT].copy(),
            np.stack([space.rules.first, space.rules.following, space.term_choices[0]], axis=-1),
            choices,
            terms,
            term_facts,
            ready,
            space.rules.frames.units,
            tabulate(space, self._stated_terms),
        )


def arguments_of(called: Apply) -> Mapping[str, Expr]:
    return {argument(i): arg for i, arg in enumerate(called.args)}


def written_token(hole: Hole, token: Token, operands: Sequence[Expr]) -> Expr:
    """Any token but CONST and LINEAR, written out and applied to operands that already are."""
    if definition := hole.definitions.get(token.name):
        return substitute(definition.body, dict(zip(definition.parameters, operands, strict=True)))
    if token.arity:
        return call(token.name, *operands)
    return Number(token.value) if token.kind is Kind.KNOWN and token.name != PI.name else Symbol(token.name)


def _gist(snippet: Snippet, result: int, arity: int) -> tuple[bool, int]:
    match snippet.instructions:
        case []:
            return arity == 0, result
        case [(code, left, right)]:
            return code >= 0 and (left, right) == (OPERAND, OPERAND + arity - 1), code
    return False, 0


def _printed_size(hole: Hole, token: Token) -> int:
    if token.kind is Kind.DEF:
        return max(1, size(hole.definitions[token.name].body) - token.arity)
    return -1 if token.kind is Kind.LINEAR else 1


def _table(rows: Sequence[Sequence[int]], width: int) -> np.ndarray:
    return np.array(rows, np.int64).reshape(-1, width)
