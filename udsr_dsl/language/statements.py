"""The text of one file to its statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from udsr_dsl.errors import SpecError
from udsr_dsl.language import constraints, library, notation, pipeline, stop
from udsr_dsl.language.faults import Faults, fault
from udsr_dsl.language.parser import Node
from udsr_dsl.language.scanner import NAME, STRING, Line, outline
from udsr_dsl.language.syntax import BasisLine, Block, ColumnLine, FormulaLine, Item, SetLine, Statement, Use
from udsr_dsl.language.syntax_errors import parse_or_explain

# For each block: the grammar's name for its lines, and what turns such a line into items.
_BLOCKS: dict[str, tuple[str, Callable[[Node], Sequence[Item]]]] = {
    "library": ("tokens", library.read_line),
    "constraints": ("rule", constraints.read_line),
    "pipeline": ("component", pipeline.read_line),
    "stop": ("limit", stop.read_line),
}


class StatementReader:
    """Reads on past faulty lines, and keeps their words in `unread`."""

    def __init__(self, faults: Faults) -> None:
        self.unread: set[str] = set()
        self._faults = faults

    def read(self, text: str, file: str) -> list[Statement]:
        statements: list[Statement] = []
        pending = outline(text, file, self._faults)[::-1]
        while pending:
            line = pending.pop()
            if not line.closed:
                # A block inside the unclosed one is most likely the statement that was meant to follow it.
                inner = next((i for i, inner in enumerate(line.body) if inner.opens_block), len(line.body))
                pending += reversed(line.body[inner:])
            with self._reading(line):
                statements += self._statement(line)
        return statements

    @contextmanager
    def _reading(self, line: Line) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            for part in (line, *line.body):
                self.unread.update(lexeme.text for lexeme in part.lexemes)
            self._faults.add(error)

    def _statement(self, line: Line) -> Sequence[Statement]:
        node = parse_or_explain(line.lexemes, "statement")
        if not line.closed:
            raise fault("syntax", "this `{` is never closed", line.lexemes[-1].span, "end the block with `}`")
        if node.kind == "data":
            return self._columns(line.body)
        if node.kind in _BLOCKS:
            change = node.children[0].text if node.children else ""
            return [Block(node.kind, change, self._items(node.kind, line.body), line.lexemes[0].span)]
        return [_simple_statement(node)]

    def _items(self, keyword: str, body: list[Line]) -> tuple[Item, ...]:
        start, read_line = _BLOCKS[keyword]
        items: list[Item] = []
        for line in body:
            with self._reading(line):
                items += read_line(parse_or_explain(line.lexemes, start))
        return tuple(items)

    def _columns(self, body: list[Line]) -> list[ColumnLine]:
        columns: list[ColumnLine] = []
        for line in body:
            with self._reading(line):
                node = parse_or_explain(line.lexemes, "columns")
                for column in node.children:
                    name, last = column.children[0], column.children[-1]
                    header = notation.unquoted(last) if last.kind == STRING else name.text
                    columns.append(ColumnLine(node.kind, notation.word(name), header, column.span))
        return columns


def _simple_statement(node: Node) -> Statement:
    first, last = node.children[0], node.children[-1]
    if node.kind == "use":
        is_file = first.kind != NAME
        return Use(notation.unquoted(first) if is_file else first.text, is_file, first.span)
    name = notation.word(first)
    if node.kind == "set":
        return SetLine(name, tuple(map(notation.word, last.children)))
    if node.kind == "basis":
        return BasisLine(name, notation.basis(last))
    return FormulaLine(
        node.kind, name, tuple(map(notation.word, node.children[1:-1])), notation.formula(last)
    )
