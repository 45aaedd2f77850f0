"""The page: a family's sections, then the spec and the facts of the run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from pathlib import PureWindowsPath

from udsr_dsl.family.document import Code, Listing, Section
from udsr_dsl.language.syntax.colours import coloured
from udsr_dsl.runs.families import FAMILIES
from udsr_dsl.runs.manifest import Manifest
from udsr_dsl.runs.report.blocks import html_of

OPENING = (
    "<!DOCTYPE html>\n<!-- udsr report -->\n"  # by which a later report knows that it may replace this one
)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(manifest: Manifest, sections: Sequence[Section], figures: dict[str, bytes]) -> str:
    """`figures` gains each figure's files, by name."""
    title = escape(FAMILIES[manifest.family] + (f" for {_name(manifest.data)}" if manifest.data else ""))
    parts = [(escape(section.title), html_of(section.blocks, section.title, figures)) for section in sections]
    parts += [("Spec", _spec(manifest)), ("Run", html_of([_facts(manifest)]))]
    links = "".join(f'<a href="#s{i}">{heading}</a>' for i, (heading, _) in enumerate(parts))
    lines = [
        '<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title>",
        f"<style>\n{resources.files(__package__).joinpath('page.css').read_text('utf-8')}</style>",
        f"</head>\n<body>\n<header><h1>{title}</h1><nav>{links}</nav></header>\n<main>",
    ]
    for i, (heading, content) in enumerate(parts):
        lines += [f'<section id="s{i}">\n<h2>{heading}</h2>', *content, "</section>"]
    return OPENING + "\n".join([*lines, "</main>\n</body>\n</html>\n"])


def _name(path: str) -> str:
    """A page is passed on, so it names no folder. Either kind of slash may part them."""
    return PureWindowsPath(path).name


def _numbered(text: str) -> str:
    lines = (f"<span>{coloured(line)}</span>" for line in text.rstrip().split("\n"))
    return '<pre class="numbered">' + "\n".join(lines) + "</pre>"


def _spec(manifest: Manifest) -> Iterator[str]:
    yield _numbered(manifest.texts[""])
    for key, text in manifest.texts.items():
        if key:
            name = f"{key.strip('<>')}.sr" if key.startswith("<") else _name(key)
            yield f"<details><summary>{escape(name)}, which it uses</summary>{_numbered(text)}</details>"


def _facts(manifest: Manifest) -> Listing:
    limits = [f"{manifest.time:g} s"] if manifest.time else []
    limits += [f"{manifest.evaluations:,} evaluations"] if manifest.evaluations else []
    rows = [
        ["spec", _name(manifest.spec) if manifest.spec else "given as text"],
        ["data", _name(manifest.data) if manifest.data else "given in memory"],
        ["data fingerprint", Code(manifest.fingerprint or "")],
        ["seed", str(manifest.seed)],
        ["jobs", str(manifest.jobs)],
        ["limit", " or ".join(limits) or "none"],
        ["udsr", manifest.release],
    ]
    return Listing(["", ""], rows)
