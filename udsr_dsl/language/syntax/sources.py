"""Following `use`: from one file to the statements of all the files it starts from."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.tree import Symbol
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.limits import MAX_CHARACTERS, MAX_FILES
from udsr_dsl.language.syntax.nodes import Block, ColumnLine, Program, Statement, Use, Word, starts_afresh
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.language.syntax.scanner import scan
from udsr_dsl.language.syntax.statements import StatementReader

_OTHER_FAMILIES = ("kernels", "matrices", "dynamics")  # each is named after its built-in file


def read_text(path: Path, span: Span | None = None) -> str:
    """`span` is the `use` that asks for the file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise fault("unreadable", f"{path} is not UTF-8 text", span, "save the spec as UTF-8") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise fault("unreadable", f"cannot read {path}: {reason}", span, "check the path") from None


def read_program(
    text: str, path: Path | None, faults: Faults, saved: Mapping[str, str] | None = None
) -> Program:
    """The files in `saved`, which holds `texts` of an earlier reading, are not opened again."""
    loader = _Loader(faults, path.parent if path else Path(), saved or {})
    own = loader.load(text, path, chain=())
    if loader.lacks_a_file:
        # Any name could have come from the missing file, so further checks would mislead.
        faults.raise_any()
    start = next(scan(text, _file_name(path))).span
    unread, texts = frozenset(loader.reader.unread), {"": text} | loader.texts
    program = Program(
        tuple(loader.inherited), tuple(own), unread, start, loader.implied, loader.family, texts
    )
    return replace(program, own=(*program.own, *_implied_target(program)))


def _implied_target(program: Program) -> list[ColumnLine]:
    """Without a `target` line, the names on the left of the last file's models are the targets."""
    models = program.equation_lines("model")
    if not models or "target" in program.unread or program.column_lines("target"):
        return []
    last = (line for line in models if line.span.file == models[-1].span.file)
    spans = {line.left.name: line.left_span for line in last if isinstance(line.left, Symbol)}
    return [ColumnLine("target", Word(name, span), name, span) for name, span in spans.items()]


def _file_name(path: Path | None) -> str:
    return "<spec>" if path is None else str(path)


def _identity(path: Path) -> Path:
    return Path(os.path.realpath(path))


class _Loader:
    """Takes each file once, however many others use it."""

    def __init__(self, faults: Faults, folder: Path, saved: Mapping[str, str]) -> None:
        self.reader = StatementReader(faults)
        self.inherited: list[Statement] = []
        self.lacks_a_file = False
        self.implied: str | None = None
        self.texts: dict[str, str] = {}
        self._faults, self._folder, self._saved = faults, folder, saved
        self._first_built_in: Use | None = None
        self._taken: set[Path] = set()
        self._characters = 0

    @property
    def family(self) -> str:
        return _family(self._first_built_in.source if self._first_built_in else "standard")

    def load(self, text: str, path: Path | None, chain: tuple[Path, ...]) -> list[Statement]:
        """The file's own statements. What it starts from goes into `inherited`."""
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            message = f"{_file_name(path)} is too long: a spec and the files it uses may hold"
            hint = "check that this is the spec and not the data"
            raise fault("too-large", f"{message} {MAX_CHARACTERS:,} characters", None, hint)
        uses: list[Use] = []
        own: list[Statement] = []
        for line in self.reader.read(text, _file_name(path)):
            if not isinstance(line, Use):
                own.append(line)
                continue
            uses.append(line)
            if own:
                hint = "move it to the top of the file"
                self._faults.add(fault("misplaced-use", "`use` must come first", line.span, hint))
            try:
                self._follow(line, path, (*chain, path) if path else chain)
            except SpecError as error:
                self.lacks_a_file = True
                self._faults.add(error)
        is_built_in = path is not None and _identity(path).parent == _identity(grammar_folder())
        if not uses and not is_built_in and not self.inherited and self.family == "formulas":
            self._start_from_standard(own)
        return own

    def _start_from_standard(self, own: list[Statement]) -> None:
        path = grammar_folder() / "standard.sr"
        standard = self.load(self._text(path, None), path, chain=())
        self.implied = _file_name(path)
        if any(map(starts_afresh, own)):
            kept = ("pipeline", "stop")
            standard = [line for line in standard if isinstance(line, Block) and line.keyword in kept]
        self.inherited += standard

    def _follow(self, use: Use, user: Path | None, chain: tuple[Path, ...]) -> None:
        path = (user.parent if user else Path()) / use.source if use.is_file else _built_in_file(use)
        if not use.is_file:
            self._keep_to_one_family(use)
        elif self._key(path, use) not in self._saved:
            _require_file(path, use, user)
        if _identity(path) in map(_identity, chain):
            circle = " uses ".join(link.name for link in (*chain, path))
            raise fault("cycle", f"these files use each other: {circle}", use.span, "remove one `use`")
        if _identity(path) in self._taken:
            return
        if len(self._taken) == MAX_FILES:
            raise fault("too-large", f"a spec may use {MAX_FILES} files", use.span, "merge some of them")
        self._taken.add(_identity(path))
        statements = self.load(self._text(path, use), path, chain)
        self.inherited += statements

    def _key(self, path: Path, use: Use | None) -> str:
        return (
            Path(os.path.relpath(path, self._folder)).as_posix() if use and use.is_file else f"<{path.stem}>"
        )

    def _text(self, path: Path, use: Use | None) -> str:
        key, span = self._key(path, use), use.span if use else None
        self.texts[key] = self._saved[key] if key in self._saved else read_text(path, span)
        return self.texts[key]

    def _keep_to_one_family(self, use: Use) -> None:
        first = self._first_built_in = self._first_built_in or use
        if _family(use.source) != self.family or (self.implied and _family(use.source) != "formulas"):
            other = self.family if first is not use else "formulas"
            message = (
                f"`use {use.source}` searches {_family(use.source)}, but this spec already searches {other}"
            )
            hint = "a spec has one family of models; a file without any `use` starts from `standard`"
            raise fault("mixed-families", message, use.span, hint)


def _family(built_in: str) -> str:
    return built_in if built_in in _OTHER_FAMILIES else "formulas"


def _require_file(path: Path, use: Use, user: Path | None) -> None:
    if not os.path.isfile(path):
        hint = f"the path is relative to {'this file' if user else 'the working directory'}"
        if use.source in _built_in_names():
            hint = f"for the built-in file, write `use {use.source}` without quotes"
        raise fault("unreadable", f"there is no file {path}", use.span, hint)


def _built_in_names() -> list[str]:
    return sorted(path.stem for path in grammar_folder().glob("*.sr"))


def _built_in_file(use: Use) -> Path:
    names = _built_in_names()
    if use.source in names:
        return grammar_folder() / f"{use.source}.sr"
    hint = f'the built-in files are {listing(names)}; name your own in quotes, as in `use "base.sr"`'
    message = f"there is no built-in file `{use.source}`"
    raise fault("unknown-name", message, use.span, suggest(use.source, names, hint))
