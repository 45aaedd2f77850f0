"""What a result has to say, apart from how a terminal or a page shows it. Every string is plain text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
