"""From tokens to a program. Tokens are read from the end, so CONSTs and LINEARs are numbered from there."""

from __future__ import annotations

import numpy as np

from udsr_dsl.formulas.fitting import token_tables as lib
from udsr_dsl.formulas.fitting.allowances import enter_root, enter_token
from udsr_dsl.formulas.fitting.token_tables import ARGUMENT, OPERAND, TokenTables
from udsr_dsl.formulas.fitting.workspace import (
    CALL,
    MAX_CANDIDATES,
    MAX_INSTRUCTIONS,
    MAX_LINEARS,
    MAX_SLOTS,
    Work,
    slot_of,
)
from udsr_dsl.numerics.jit import helper, inlined, keep_apart

_TOO_LARGE = 1 << 40  # in place of an operand


@inlined
def _resolve(work: Work, reference: int, base: int, top: int) -> int:
    if reference >= ARGUMENT:
        return work.arguments[reference - ARGUMENT]
    if reference >= OPERAND:
        return work.stack[top - 1 - (reference - OPERAND)]
    return reference + base if reference >= 0 else reference


@inlined
def _expand(work: Work, tables: TokenTables, snippet: int, top: int) -> int:
    """Append a snippet's instructions, and return the operand that holds its value."""
    base, start, end = work.whole_size, tables.snippets[snippet, 0], tables.snippets[snippet, 1]
    if base + end - start > MAX_INSTRUCTIONS:
        return _TOO_LARGE
    for k in range(start, end):
        i, code = base + k - start, tables.instructions[k, 0]
        work.code[i], work.left[i], work.number[i] = code, tables.instructions[k, 1], tables.numbers[k]
        if code >= 0:
            work.left[i] = _resolve(work, tables.instructions[k, 1], base, top)
            work.right[i] = _resolve(work, tables.instructions[k, 2], base, top)
    work.whole_size += end - start
    return _resolve(work, tables.snippets[snippet, 2], base, top)


@inlined
def _offer_terms(work: Work, tables: TokenTables, linear: int, called: int) -> bool:
    """List the operand of each term that a LINEAR may use in this call of its hole."""
    first, last = work.linear_terms[linear, 0], work.linear_terms[linear, 1]
    if work.offered + last - first > MAX_CANDIDATES:
        return False
    for j in range(first, last):
        source = tables.terms[called, j]
        work.operands[work.offered] = ~source if source >= 0 else _expand(work, tables, ~source, 0)
        if work.operands[work.offered] == _TOO_LARGE:
            return False
        work.offered += 1
    return True


@inlined
def _call(work: Work, tables: TokenTables, tokens: np.ndarray, called: int) -> int:
    """Append one call of a hole, whose arguments are set."""
    top = linear = 0
    slot = slot_of(work, work.named)
    for t in range(len(tokens) - 1, -1, -1):
        token, about = tokens[t], tables.tokens[tokens[t]]
        slot, linear = slot + about[lib.IS_CONST], linear + about[lib.IS_LINEAR]
        if about[lib.HOLE] != tables.calls[called, 0]:
            continue
        first, arity, gist, i = work.stack[top - 1], about[lib.ARITY], about[lib.GIST], work.whole_size
        ready = tables.ready[token, ~first if 0 <= ~first < tables.ready.shape[1] else 0]
        if (about[lib.PLAIN] | ready) and i < MAX_INSTRUCTIONS:  # random trees make any branch here costly
            work.code[i], work.left[i], work.right[i] = gist, first, work.stack[top - arity]
            argument = work.arguments[max(0, gist - ARGUMENT)]
            leaf, applied = argument if gist >= ARGUMENT else gist, ~ready if ready else i
            work.whole_size += (arity != 0) & (ready == 0)
            top += 1 - arity
            work.stack[top - 1] = applied if arity else leaf
            continue
        offered = work.offered
        if about[lib.IS_LINEAR] and not _offer_terms(work, tables, linear - 1, called):
            return _TOO_LARGE
        result = _expand(work, tables, token, top)
        if result == _TOO_LARGE:
            return result
        if about[lib.IS_CONST]:
            work.left[result] = slot - 1
        elif about[lib.IS_LINEAR]:
            work.left[result], work.right[result] = linear - 1, offered
            if work.size < 0:
                work.linear_call[linear - 1] = called
        top += 1 - arity
        work.stack[top - 1] = result
    return work.stack[0]


@inlined
def _count_numbers(work: Work, tables: TokenTables, tokens: np.ndarray) -> bool:
    work.constants, work.linears = work.named, 0
    for t in range(len(tokens) - 1, -1, -1):
        token = tokens[t]
        if tables.tokens[token, lib.IS_CONST]:
            if slot_of(work, work.constants) >= MAX_SLOTS - MAX_LINEARS:
                return False
            work.lower[work.constants] = tables.ranges[token, 0]
            work.upper[work.constants] = tables.ranges[token, 1]
            work.constants += 1
        elif tables.tokens[token, lib.IS_LINEAR]:
            if work.linears == MAX_LINEARS:
                return False
            work.linear_token[work.linears] = token
            for end in range(2):
                work.linear_range[work.linears, end] = tables.ranges[token, end]
            work.linears += 1
    work.count = work.constants
    return True


@inlined
def _narrow_terms(work: Work, tables: TokenTables, tokens: np.ndarray, dimensions: np.ndarray) -> None:
    """Walk the contexts to learn which terms each LINEAR may use, then keep those of its dimension."""
    top, linear, narrowed = 0, work.linears, 0
    for token in tokens:
        top -= 1
        context = work.stack[top] if top >= 0 else tables.roots[tables.tokens[token, lib.HOLE]]
        top = max(top, 0)
        if tables.tokens[token, lib.IS_LINEAR]:
            linear, choice = linear - 1, tables.contexts[context, token, 2]
            for column in range(3):
                work.linear_terms[linear, column] = tables.choices[choice, column]
        for link in range(1, -1, -1):
            if tables.contexts[context, token, link]:
                work.stack[top] = tables.contexts[context, token, link]
                top += 1
    for linear in range(work.linears):
        if tables.tokens[work.linear_token[linear], lib.NARROWS]:
            first, last = work.linear_terms[linear, 0], work.linear_terms[linear, 1]
            while first < last and tables.term_facts[first, 0] != dimensions[narrowed]:
                first += 1
            while first < last and tables.term_facts[last - 1, 0] != dimensions[narrowed]:
                last -= 1
            work.linear_terms[linear, 0], work.linear_terms[linear, 1] = first, last
            narrowed += 1


@helper
def tokens_allowed(work: Work, tables: TokenTables, tokens: np.ndarray, ledger: np.ndarray) -> bool:
    """Whether the tokens, written out, keep the user's rules. The ledger gets what they leave to LINEAR."""
    keep_apart()
    top = linear = 0
    for token in tokens:
        linear += tables.tokens[token, lib.IS_LINEAR]
    for t in range(len(tokens)):
        about = tables.tokens[tokens[t]]
        if not top:
            enter_root(work, tables.allowances, ledger, about[lib.HOLE], t == 0)
        top, linear = max(0, top - 1), linear - about[lib.IS_LINEAR]
        own = linear if about[lib.IS_LINEAR] and linear < MAX_LINEARS else -1
        if not enter_token(work, tables.allowances, ledger, tokens[t], about[lib.ARITY], top, own):
            return False
        top += about[lib.ARITY]
    return True


@inlined
def _placed(work: Work, reference: int) -> int:
    return work.placed[reference] if reference >= 0 else reference


@helper
def assemble(work: Work, tables: TokenTables, tokens: np.ndarray, dimensions: np.ndarray) -> bool:
    """Build the program of a legal expression; False if it outgrows the workspace.

    `dimensions` holds, from last to first, those of the LINEARs that units narrow.
    """
    keep_apart()
    work.size, work.whole_size, work.offered = -1, 0, 0
    if not _count_numbers(work, tables, tokens):
        return False
    if work.linears:
        _narrow_terms(work, tables, tokens, dimensions)
    start, end, root = tables.snippets[-1, 0], tables.snippets[-1, 1], tables.snippets[-1, 2]
    if end - start > MAX_INSTRUCTIONS:
        return False
    for k in range(end - start):
        code, left, i = tables.instructions[start + k, 0], tables.instructions[start + k, 1], work.whole_size
        if code == CALL:
            for n in range(1, tables.calls.shape[1]):
                work.arguments[n - 1] = _placed(work, tables.calls[left, n])
            i = _call(work, tables, tokens, left)
        elif i < MAX_INSTRUCTIONS:
            work.code[i], work.left[i], work.number[i] = code, left, tables.numbers[start + k]
            if code >= 0:
                work.left[i] = _placed(work, left)
                work.right[i] = _placed(work, tables.instructions[start + k, 2])
            work.whole_size += 1
        if i >= MAX_INSTRUCTIONS:
            return False
        work.placed[k] = i
        if k + 1 == tables.model_size:
            work.size = work.whole_size
    work.root = _placed(work, root)
    for n in range(len(tables.outputs)):
        work.outputs[n] = _placed(work, tables.outputs[n])
    return True
