"""What a result has to say, apart from how a terminal or a page shows it. Every string is plain text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from udsr_dsl.family.boxes import Box


class Typeset(str):
    """Text for a paragraph or a cell, which a page shows as mathematics instead, followed by `remark`.

    A line may break between `terms`.
    """

    terms: Sequence[Box]
    remark: str

    def __new__(cls, text: str, terms: Sequence[Box], remark: str = "") -> Typeset:
        self = super().__new__(cls, text + remark)
        self.terms, self.remark = terms, remark
        return self


class Code(str):
    """Text for a paragraph or a cell, which a page shows in a fixed-width font."""


@dataclass(frozen=True)
class Paragraph:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Listing:
    """A table. All columns but the last are short, and aligned right. `strong` holds positions of rows."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    strong: Collection[int] = ()
    prose: int = 1  # on a page, this many columns at the end are aligned left, and may wrap


@dataclass(frozen=True)
class Plot:
    """`draw` gets an empty figure of `size` inches. A terminal leaves it out."""

    caption: str
    draw: Callable[[Figure], None]
    size: tuple[float, float] = (7.0, 3.2)


Block = Paragraph | Listing | Plot


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def outlined(sections: Mapping[str, Iterable[str]]) -> str:
    """Each title with its lines indented beneath it. One without lines is left out."""
    texts = {title: "".join(f"  {line}\n" for line in lines) for title, lines in sections.items()}
    return "\n".join(f"{title}\n{text}" for title, text in texts.items() if text)[:-1]
