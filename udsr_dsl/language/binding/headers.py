"""Which column a spec means by a header."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection


def find_header(wanted: str, headers: Collection[str]) -> str | None:
    """The header as it is written, or else the only one that looks the same."""
    if wanted in headers:
        return wanted
    look = _folded(wanted)
    alike = [header for header in headers if _folded(header) == look]
    return alike[0] if len(alike) == 1 else None


def case_remark(wanted: str, guess: str) -> str:
    return " (case matters in symbols and units)" if wanted.lower() == guess.lower() else ""


def _folded(header: str) -> str:
    """Case tells `T` from `t` and `mbar` from `Mbar`, but not `Mass` from `mass`."""
    name, *unit = re.split(r"([(\[/,])", look(header), maxsplit=1)
    return re.sub(r"[^\W\d_]{4,}", lambda word: word[0].casefold(), name) + "".join(unit)


def look(header: str) -> str:
    """Without line breaks, the # of a header that is a comment, or other codes for the same letters."""
    # NFKC would also make x² into x2.
    letters = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in header)
    return " ".join(unicodedata.normalize("NFC", "".join(letters)).lstrip("#").split())
