"""A document's blocks as HTML. All their text is escaped here."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from udsr_dsl.family.document import Block, Code, Listing, Paragraph, Plot, Typeset
from udsr_dsl.runs.report.figures import svg
from udsr_dsl.runs.report.mathml import mathml

_PIXELS, _FEWEST_PIXELS = 112, 68  # to an inch of a plot: where there is room, and before it scrolls instead
_LONG = 24  # characters of a cell


def html_of(blocks: Sequence[Block]) -> Iterator[str]:
    """Plots that follow each other share a line where they fit."""
    for are_plots, run in groupby(blocks, lambda block: isinstance(block, Plot)):
        content = "\n".join(map(_block, run))
        yield f'<div class="plots">\n{content}\n</div>' if are_plots else content


def _block(block: Block) -> str:
    if isinstance(block, Paragraph):
        return _paragraph(block)
    return _table(block) if isinstance(block, Listing) else _figure(block)


def _text(text: str) -> str:
    if isinstance(text, Typeset):
        return mathml(text.terms) + escape(text.remark)
    return f"<code>{escape(text)}</code>" if isinstance(text, Code) else escape(text)


def _paragraph(paragraph: Paragraph) -> str:
    text = paragraph.text
    if paragraph.strong or isinstance(text, Typeset):
        return f'<p class="headline">{_text(text)}</p>'
    return f"<pre>{escape(text)}</pre>" if isinstance(text, Code) else f"<p>{escape(text)}</p>"


def _table(listing: Listing) -> str:
    """A column with nothing in it is left out. On a phone, a long last cell is stacked beneath the others."""
    count = len(listing.headings)
    columns = [i for i in range(count) if not listing.rows or any(row[i] for row in listing.rows)]

    def cell(tag: str, text: str, column: int) -> str:
        kind = "prose long" if len(text) > _LONG else "prose"
        return f"<{tag}" + f' class="{kind}"' * (column >= count - listing.prose) + f">{_text(text)}</{tag}>"

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "".join(cell(tag, texts[i], i) for i in columns)

    is_wide = len(columns) > 2 and any(len(row[columns[-1]]) > _LONG for row in listing.rows)
    stacked = f' class="stacked" style="--short: {len(columns) - 1}"' * is_wide
    lines = [f'<div class="scroll"><table{stacked}>']
    lines += [f"<tr>{cells('th', listing.headings)}</tr>"] * any(listing.headings)
    for i, row in enumerate(listing.rows):
        lines.append(('<tr class="strong">' if i in listing.strong else "<tr>") + cells("td", row) + "</tr>")
    return "\n".join([*lines, "</table></div>"])


def _figure(plot: Plot) -> str:
    """As an image, an SVG file can run nothing, and its ids clash with no other's."""
    source = "data:image/svg+xml;base64," + base64.b64encode(svg(plot).encode(errors="replace")).decode()
    inches, caption = plot.size[0], escape(plot.caption)
    return (
        f'<figure style="width: {inches * _PIXELS:.0f}px"><div>'
        f'<img style="min-width: {inches * _FEWEST_PIXELS:.0f}px" alt="{caption}" src="{source}">'
        f"</div><figcaption>{caption}</figcaption></figure>"
    )
