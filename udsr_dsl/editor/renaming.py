"""Giving a name another spelling in every file that shares it, with no change of meaning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from udsr_dsl.editor.document import Document, is_built_in
from udsr_dsl.editor.source import HOLES, UNIT, Source, Symbol, Word
from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.language.checking.scope import RESERVED
from udsr_dsl.language.syntax.scanner import STRING


def renamable(document: Document, word: Word | None) -> tuple[Symbol, Span]:
    """The symbol of this word, and where its name stands."""
    if word is None or word.symbol is None:
        raise _refusal("there is no name of yours here")
    if word.symbol not in document.declarations:
        raise _refusal(f"the spec does not declare `{word.text}`. A column needs a line in `data` first")
    return word.symbol, _name_of(word)


def renamed(
    document: Document, symbol: Symbol, name: str, others: Iterable[Document]
) -> Iterator[tuple[Span, str]]:
    """Each stretch to replace. `others` are specs that may use the same files."""
    name = name.removeprefix("?") if symbol.space == HOLES else name
    if name == symbol.name:
        return
    if not name.isidentifier():
        raise _refusal(f"`{name}` is not a name: use letters, digits and `_`, and start with a letter")
    if name in RESERVED and symbol.space not in (UNIT, HOLES):
        raise _refusal(f"`{name}` is reserved: it is {RESERVED[name].value}")
    for word in (word for source in _sharing(document, symbol, others) for word in source.words):
        if word.symbol and word.symbol.name == name and _could_clash(word, symbol):
            raise _refusal(f"`{name}` is already in use, at {word.span}")
        if word.symbol and word.symbol.name == symbol.name and not word.phrase.kind:
            raise _refusal(f"mend the line at {word.span} first")
        if word.symbol == symbol and is_built_in(word.span.file):
            raise _refusal(f"`{word.text}` belongs to a built-in file")
        if word.symbol == symbol:
            yield _name_of(word), f'{name} = "{word.text}"' if _is_header(word) else name


def _refusal(message: str) -> SpecError:
    return fault("cannot-rename", message, None, "")


def _name_of(word: Word) -> Span:
    return replace(word.span, column=word.span.column + word.text.startswith("?"))


def _is_header(word: Word) -> bool:
    """Whether the name also says which column of the table is meant."""
    is_column = word.declares and word.phrase.start == "columns"
    return is_column and all(child.kind != STRING for child in word.path[-2].children)


def _could_clash(word: Word, symbol: Symbol) -> bool:
    """The parameter of a def hides a value of its name, and is hidden from everything outside the def."""
    assert word.symbol
    if {word.symbol.space, symbol.space} & {UNIT, HOLES} or word.symbol.space == symbol.space:
        return word.symbol.space == symbol.space
    return any(other.symbol == symbol for other in word.phrase.words)


def _sharing(document: Document, symbol: Symbol, others: Iterable[Document]) -> list[Source]:
    """The files of this spec, and of each that is tied to it by a file which has the symbol."""
    sources = {source.file: source for source in document.sources}
    pending = list(others)

    def is_tied(other: Document) -> bool:
        shared = (one for one in other.sources if one.file in sources and not is_built_in(one.file))
        return any(word.symbol == symbol for source in shared for word in source.words)

    while tied := list(filter(is_tied, pending)):
        sources |= {source.file: source for other in tied for source in other.sources}
        pending = [other for other in pending if other not in tied]
    return list(sources.values())
