"""The text of one file to its statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from udsr_dsl.errors import SpecError, fault
from udsr_dsl.language.faults import Faults, suggest
from udsr_dsl.language.syntax import matrix_notation, notation
from udsr_dsl.language.syntax.nodes import Block, HoleBlock, Statement, Use, Word
from udsr_dsl.language.syntax.parse_errors import parse_or_explain
from udsr_dsl.language.syntax.parser import Node, grammar_folder
from udsr_dsl.language.syntax.readers import BLOCKS, STATEMENTS
from udsr_dsl.language.syntax.scanner import NAME, SIGN, Lexeme, Line, merged, outline

_IN_A_HOLE = ("library", "constraints", "grammar")
_OF_DYNAMICS = ("time", "state", "hidden", "initial", "conserved")


class StatementReader:
    """Reads on past faulty lines, and keeps their words in `unread`.

    Once it has read `use matrices`, in any file, it reads all that follows in the notation of matrices,
    and likewise for `use dynamics`.
    """

    def __init__(self, faults: Faults) -> None:
        self.unread: set[str] = set()
        self._faults = faults
        self._of_matrices = self._of_dynamics = False

    def read(self, text: str, file: str) -> Iterator[Statement]:
        """A line is read only when it is asked for, so the file of a `use` can be read before the next."""
        known = Path(file).parent == grammar_folder() and _built_in(text, file, self._of_matrices)
        return iter(known) if known else self._read(text, file)

    def _read(self, text: str, file: str) -> Iterator[Statement]:
        pending = outline(text, file, self._faults)[::-1]
        while pending:
            line = pending.pop()
            if not line.closed:
                # A block inside the unclosed one is most likely the statement that was meant to follow it.
                inner = next((i for i, inner in enumerate(line.body) if inner.opens_block), len(line.body))
                pending += reversed(line.body[inner:])
            statements: Sequence[Statement] = ()
            with self._reading(line):
                statements = self._statement(line)
            for statement in statements:
                self._of_matrices |= isinstance(statement, Use) and statement[:2] == ("matrices", False)
                self._of_dynamics |= isinstance(statement, Use) and statement[:2] == ("dynamics", False)
                yield statement

    @contextmanager
    def _reading(self, line: Line) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            parts = [line]
            for part in parts:
                parts += part.body
                self.unread.update(lexeme.text for lexeme in part.lexemes)
            self._faults.add(error)

    def _statement(self, line: Line) -> Sequence[Statement]:
        node = self._parsed(with_priors(line.lexemes), "statement")
        if not line.closed:
            raise fault("syntax", "this `{` is never closed", line.lexemes[-1].span, "end the block with `}`")
        if node.kind == "data":
            return self._items("data", line.body)
        if node.kind in BLOCKS:
            change = node.children[0].text if node.children else ""
            return [Block(node.kind, change, self._items(node.kind, line.body), line.lexemes[0].span)]
        if node.kind == "hole":
            name, span = notation.word(node.children[0])
            return [HoleBlock(Word("?" + name.removeprefix("?"), span), self._hole_blocks(line.body))]
        return STATEMENTS[node.kind](node)

    def _hole_blocks(self, body: list[Line]) -> tuple[Block, ...]:
        blocks: list[Block] = []
        for line in body:
            with self._reading(line):
                first = line.lexemes[0]
                if first.text not in _IN_A_HOLE:
                    message = "a `hole` block holds only `library`, `constraints` and `grammar`"
                    hint = suggest(first.text, _IN_A_HOLE, "write `hole f { constraints { length 1..9 } }`")
                    raise fault("syntax", message, first.span, hint)
                blocks += [block for block in self._statement(line) if isinstance(block, Block)]
        return tuple(blocks)

    def _items(self, keyword: str, body: list[Line]) -> tuple[Any, ...]:
        start, read_line = BLOCKS[keyword]
        if self._of_matrices and keyword == "grammar":
            start, read_line = "matrix_production", matrix_notation.read_line
        items: list[Any] = []
        for line in body:
            with self._reading(line):
                items += read_line(self._parsed(line.lexemes, start))
        return tuple(items)

    def _parsed(self, lexemes: Sequence[Lexeme], start: str) -> Node:
        as_matrices = self._of_matrices and start != "columns"
        lexemes = merged(lexemes, _primed) if self._of_dynamics else lexemes
        node = (matrix_notation.parsed if as_matrices else parse_or_explain)(lexemes, start)
        if node.kind in _OF_DYNAMICS and not self._of_dynamics:
            message = f"`{node.kind}` belongs to differential equations"
            raise fault("not-applicable", message, node.span, "start the spec with `use dynamics`")
        return node


def _primed(name: Lexeme, text: str) -> tuple[str, str] | None:
    """`x'` and `x''` are names."""
    return (NAME, f"{name.text}'") if name.kind == NAME and text in ("'", "′", "’") else None


@lru_cache(maxsize=16)
def _built_in(text: str, file: str, of_matrices: bool) -> tuple[Statement, ...]:
    """Every spec reads one of these files. Nothing if it has a fault, as a saved run's copy might."""
    reader = StatementReader(faults := Faults())
    reader._of_matrices = of_matrices
    with suppress(SpecError):
        statements = tuple(reader._read(text, file))
        faults.raise_any()
        return statements if reader._of_matrices == of_matrices else ()
    return ()


def with_priors(lexemes: Sequence[Lexeme]) -> list[Lexeme]:
    """`+-` is one sign in a `param` line. Anywhere else it adds a negative number."""
    is_param = bool(lexemes) and lexemes[0].text == "param"
    return merged(lexemes, lambda last, text: (SIGN, "+-") if is_param and last.text + text == "+-" else None)
