"""What may be typed at a place. The parser says which keywords fit, and whether a name or a unit does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Literal, NamedTuple

from udsr_dsl.editor.document import Document
from udsr_dsl.editor.meanings import CLAIMS, NAMES, STATEMENTS
from udsr_dsl.editor.source import HOLES, UNIT, VALUE, Phrase, Source
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.language.checking import kernel_grammar
from udsr_dsl.language.settings import COMPONENTS
from udsr_dsl.language.syntax.parser import grammar_folder
from udsr_dsl.language.syntax.readers import LIMIT_EXAMPLES, NOISE_EXTRAS, SECONDS
from udsr_dsl.language.syntax.scanner import HOLE, NAME, Lexeme
from udsr_dsl.numerics.likelihoods import NOISES
from udsr_dsl.units.names import usual_names

Kind = Literal["Keyword", "Function", "Variable", "Unit", "Value"]

_SETTINGS = {
    "LINEAR": "terms range",
    "CONST": "range",
    "monomials": "degree powers",
    "fourier": "period order",
}
_TOKENS = {"kernels": kernel_grammar.TOKENS, "matrices": ("G", "M", "B", "C", "exp")}
_BEFORE_A_NEW_NAME = ("const", "feature", "def", "set", "basis", "unit", "param", "hidden")


class Offer(NamedTuple):
    text: str
    kind: Kind
    meaning: str = ""


def offers(document: Document, lines: Sequence[str], line: int, column: int) -> tuple[int, list[Offer]]:
    """The column at which the word being typed starts, and what it may become. All count from 1."""
    here = lines[line - 1]
    # With one more letter typed, there is a name at the cursor unless that is in a comment or in quotes.
    typed = [*lines[: line - 1], f"{here[: column - 1]}_{here[column - 1 :]}", *lines[line:]]
    source = Source("\n".join(typed), document.source.file, document.source.after)
    for phrase in source.all_phrases:
        for position, word in enumerate(phrase.line.lexemes):
            if word.span.line == line and word.span.column <= column < word.span.end:
                before = phrase.line.lexemes[:position]
                if word.kind == NAME and not any(lexeme.text == '"' for lexeme in before):
                    return word.span.column, list(_offers(document, phrase, before))
                if word.kind == HOLE:
                    return word.span.column, list(_declared(document, HOLES, "?"))
    return column, []


def _offers(document: Document, phrase: Phrase, before: Sequence[Lexeme]) -> Iterator[Offer]:
    if (expected := phrase.expected_at(len(before))) is None:
        yield from _values(document)
        return
    meanings = CLAIMS if phrase.start in ("rule", "property") else STATEMENTS
    keywords = sorted(word for word in expected if word.isalpha() and word.islower())
    yield from (Offer(keyword, "Keyword", meanings.get(keyword, "")) for keyword in keywords)
    if "°" in expected:
        yield from _declared(document, UNIT)
        yield from (Offer(name, "Unit") for name in usual_names())
    elif NAME in expected:
        yield from _names(document, phrase, [lexeme.text for lexeme in before], HOLE in expected)


def _names(document: Document, phrase: Phrase, before: Sequence[str], in_formula: bool) -> Iterable[Offer]:
    heading = phrase.heading if phrase.start == "statement" else ""
    if (choices := _choices(heading or phrase.start, before)) is not None:
        return [Offer(choice, "Value") for choice in choices]
    if heading == "hole":
        return _declared(document, HOLES)
    is_new = heading in _BEFORE_A_NEW_NAME or phrase.start == "columns"
    if is_new and not in_formula and before[-1] != "of" and (heading != "set" or "=" not in before):
        return []
    local = [name for name in before[3 : before.index(")")] if name != ","] if heading == "def" else []
    settings = (name for call in _SETTINGS if call in before for name in _SETTINGS[call].split())
    return [
        *(Offer(name, "Variable") for name in local),
        *(Offer(name, "Value") for name in dict.fromkeys(settings)),
        *(_declared(document, HOLES, "?") if in_formula else ()),
        *_values(document),
    ]


def _choices(line: str, before: Sequence[str]) -> Iterable[str] | None:
    """For the lines whose names all belong to the language."""
    if line == "use":
        return sorted(path.stem for path in grammar_folder().glob("*.sr"))
    if line == "noise":
        return NOISE_EXTRAS if "with" in before else NOISES
    if line == "limit":
        return LIMIT_EXAMPLES if not before else SECONDS if before[0] == "time" else ()
    if line != "component":
        return None
    if not before:
        return COMPONENTS
    known = {one.name: one for one in fields(COMPONENTS[before[0]])} if before[0] in COMPONENTS else {}
    if before[-1] != "=":
        return [name for name in known if name not in before]
    return known[before[-2]].metadata.get("choices", ()) if before[-2] in known else ()


def _declared(document: Document, space: str, prefix: str = "") -> Iterator[Offer]:
    for symbol, (word, *_) in document.declarations.items():
        if symbol.space == space:
            is_function = space == HOLES or word.parent == "def"
            kind: Kind = "Unit" if space == UNIT else "Function" if is_function else "Variable"
            yield Offer(prefix + symbol.name, kind, f"```sr\n{word.span.line_text.strip()}\n```")


def _values(document: Document) -> Iterator[Offer]:
    declared = {offer.text: offer for offer in _declared(document, VALUE)}
    yield from declared.values()
    family = document.program.family if document.program else ""
    if family in _TOKENS:
        yield from (
            Offer(name, "Function") for name in _TOKENS[family] if name.isalpha() and name not in declared
        )
        return
    yield from (Offer(name, "Function") for name in OPERATORS if name.isidentifier() and name not in declared)
    yield from (Offer(name, "Value", meaning) for name, meaning in NAMES.items() if name not in declared)
