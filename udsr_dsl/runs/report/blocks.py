"""A document's blocks as HTML. All their text is escaped here."""

from __future__ import annotations

import base64
import itertools
import re
from collections.abc import Iterator, Sequence
from html import escape

from udsr_dsl.family.document import Block, Code, Listing, Paragraph, Plot, Typeset
from udsr_dsl.runs.report.figures import images
from udsr_dsl.runs.report.mathml import mathml

_PIXELS, _FEWEST_PIXELS = 112, 68  # to an inch of a plot: where there is room, and before it scrolls instead
_MEDIA = {"svg": "image/svg+xml", "pdf": "application/pdf"}
_LONG = 24  # characters of a cell


def html_of(blocks: Sequence[Block], title: str = "", files: dict[str, bytes] | None = None) -> Iterator[str]:
    """Plots that follow each other share a line where they fit. They join `files`, named by the title."""
    name = "-".join(re.findall("[a-z0-9]+", title.lower())) or "figure"
    stems = (f"{name}-{n}" for n in itertools.count(1))
    files = {} if files is None else files

    def html(block: Block) -> str:
        if isinstance(block, Plot):
            return _figure(block, next(stem for stem in stems if f"{stem}.svg" not in files), files)
        return _paragraph(block) if isinstance(block, Paragraph) else _table(block)

    for are_plots, run in itertools.groupby(blocks, lambda block: isinstance(block, Plot)):
        content = "\n".join(map(html, run))
        yield f'<div class="plots">\n{content}\n</div>' if are_plots else content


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


def _figure(plot: Plot, stem: str, files: dict[str, bytes]) -> str:
    """As an image, an SVG file can run nothing, and its ids clash with no other's."""
    sources = {}
    for kind, content in images(plot).items():
        files[f"{stem}.{kind}"] = content
        sources[kind] = f"data:{_MEDIA[kind]};base64,{base64.b64encode(content).decode()}"
    links = " ".join(
        f'<a download="{stem}.{k}" href="{source}">{k.upper()}</a>' for k, source in sources.items()
    )
    inches, caption = plot.size[0], escape(plot.caption)
    return (
        f'<figure style="width: {inches * _PIXELS:.0f}px"><div>'
        f'<img style="min-width: {inches * _FEWEST_PIXELS:.0f}px" alt="{caption}" src="{sources["svg"]}">'
        f'</div><figcaption>{caption} <span class="save">Save as {links}</span></figcaption></figure>'
    )
