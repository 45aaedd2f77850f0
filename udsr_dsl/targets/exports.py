"""The exports of several formulas as one file, in which each has its target's name after its own names."""

from __future__ import annotations

import re
from collections.abc import Mapping

from udsr_dsl.family.symbols import in_ascii
from udsr_dsl.formulas.results.exports.latex import stacked
from udsr_dsl.language.checking.columns import distinct_names

# Comments and strings come first, and stay as they are: they hold the user's headers and labels.
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_PYTHON = re.compile(
    rf'(?s)#[^\n]*|"""(?:\\.|[^"\\])*"""|{_STRING}|\b(predict|expression|GROUPS|_by_group|_NUMBERED)\b'
)
_C = re.compile(rf"(?s)/\*.*?\*/|{_STRING}|\b(predict|groups)\b")
_PREAMBLE = re.compile(r'(?:(?:""".*"""|import .*|#include .*)?\n)*')


def together(texts: Mapping[str, str], to: str) -> str:
    """`texts` holds each target's export by its symbol."""
    if to == "latex":
        return stacked(list(texts.values())) + "\n"
    suffixes = distinct_names(list(texts), in_ascii if to == "c" else str, (), ())
    preamble, bodies = dict[str, None](), []
    for suffix, text in zip(suffixes, texts.values(), strict=True):
        start = next(_PREAMBLE.finditer(text)).end()
        preamble |= dict.fromkeys(filter(None, text[:start].splitlines()))
        bodies.append(_suffixed(text[start:], _C if to == "c" else _PYTHON, suffix))
    return "\n\n".join(["\n".join(preamble) + "\n", *bodies])


def _suffixed(code: str, names: re.Pattern[str], suffix: str) -> str:
    return names.sub(lambda match: f"{match[1]}_{suffix}" if match[1] else match[0], code)
