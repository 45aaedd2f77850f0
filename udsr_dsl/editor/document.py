"""A spec that is being written, with the files that it uses."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from udsr_dsl.editor.source import Source, Symbol, Word, read_source
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.language.syntax.nodes import Program
from udsr_dsl.language.syntax.notation import unquoted
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.language.syntax.sources import read_program

UNNAMED = "<spec>"


def is_built_in(file: str) -> bool:
    return file != UNNAMED and Path(os.path.realpath(file)).parent == grammar_folder()


class Document:
    """`buffers` holds the files that are open in the editor, which count as they are there, saved or not."""

    def __init__(self, text: str, path: Path | None, buffers: Mapping[Path, str]) -> None:
        self.path, self._folder = path, path.parent if path else Path()
        self.source = read_source(text, str(path or UNNAMED))
        self._buffers: dict[str, str] = {}
        for other, content in buffers.items():
            with suppress(ValueError):  # on another drive
                self._buffers[Path(os.path.relpath(other, self._folder)).as_posix()] = content

    @cached_property
    def program(self) -> Program | None:
        """The lines that could be read. None if a file is missing."""
        with suppress(SpecError):
            return read_program(self.source.text, self.path, Faults(), self._buffers)
        return None

    @cached_property
    def sources(self) -> list[Source]:
        """Its own comes first."""
        texts = self.program.texts if self.program else {}
        return [self.source, *(read_source(text, self._file(key)) for key, text in texts.items() if key)]

    def _file(self, key: str) -> str:
        return os.path.abspath(grammar_folder() / f"{key[1:-1]}.sr" if key[0] == "<" else self._folder / key)

    @cached_property
    def faults(self) -> Sequence[Diagnostic]:
        """Those that the language can find without data. A built-in file is no spec on its own."""
        if is_built_in(self.source.file):
            return self.source.faults
        try:
            spec = read_spec(self.source.text, self.path, self._buffers)
            if spec.program.family == "formulas" and not spec.program.column_lines("input"):
                bind(spec, None)  # tells a misspelt token from a column
        except SpecError as error:
            return error.diagnostics
        return ()

    @cached_property
    def declarations(self) -> dict[Symbol, list[Word]]:
        """A hole has its calls in the model and its block, and a nonterminal each of its rules."""
        found: dict[Symbol, list[Word]] = {}
        for word in (word for source in self.sources for word in source.words):
            if word.symbol and word.declares:
                found.setdefault(word.symbol, []).append(word)
        return found

    def file_used_by(self, word: Word) -> Path | None:
        """The file that this word of a `use` line names, if there is one."""
        if word.parent != "use":
            return None
        is_file = word.text.startswith('"')
        path = Path(self._file(f"./{unquoted(word.path[-1])}" if is_file else f"<{word.text}>"))
        return path if os.path.isfile(path) else None
