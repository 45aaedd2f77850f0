"""Putting a report on disk, in place of nothing but an earlier one."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from udsr_dsl.errors import fault
from udsr_dsl.family.record import reading
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.files import PARTIAL, write_atomically, writing
from udsr_dsl.runs.folder import Folder
from udsr_dsl.runs.report.figures import MARK
from udsr_dsl.runs.report.page import OPENING, page

_ELSEWHERE = "choose another place with `{}`"
_LARGEST = 1 << 24  # bytes that are read of a file in the way; a PDF names its creator near its end


def write_report(folder: Folder, path: Path, figures: Path | None = None) -> None:
    """The folder `figures` also gets each figure as SVG and as PDF."""
    result, files = folder.result(), dict[str, bytes]()
    with writing(path, _ELSEWHERE.format("--out")):
        (target := _resolved(path)).parent.stat()
        _require_free(target, "--out", lambda content: content.startswith(OPENING.encode()))
        with reading(folder.path):
            text = page(folder.manifest, family_named(folder.manifest.family).sections(result), files)
    if figures:
        with writing(figures, _ELSEWHERE.format("--figures")):
            figures.mkdir(exist_ok=True)
            for name in files:
                _require_free(
                    _resolved(figures / name), "--figures", lambda content: MARK.encode() in content
                )
            for name, content in files.items():
                write_atomically(_resolved(figures / name), content)
    with writing(path, _ELSEWHERE.format("--out")):
        write_atomically(target, text.encode(errors="backslashreplace"))


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _require_free(target: Path, flag: str, is_ours: Callable[[bytes], bool]) -> None:
    """A crash may have left the partial file, even empty."""
    for path in (target, target.with_name(target.name + PARTIAL)):
        if not path.exists():
            continue
        if path.is_file():
            with path.open("rb") as file:
                if is_ours(content := file.read(_LARGEST)) or not (content or path == target):
                    continue
        message = f"{path} exists and is not a report, so it is not overwritten"
        raise fault("file-exists", message, hint=f"name a new place with `{flag}`")
