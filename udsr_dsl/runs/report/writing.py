"""Putting a report on disk, in place of nothing but an earlier one."""

from __future__ import annotations

import os
from pathlib import Path

from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.family.record import reading
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.files import PARTIAL, write_atomically
from udsr_dsl.runs.folder import Folder
from udsr_dsl.runs.report.page import OPENING, page

_OPENING = OPENING.encode()


def write_report(folder: Folder, path: Path) -> None:
    result, target = folder.result(), Path(os.path.realpath(path))
    try:
        target.parent.stat()
        _require_free(target, (_OPENING,))
        _require_free(target.with_name(target.name + PARTIAL), (_OPENING, b""))  # as a crash may leave it
        with reading(folder.path):
            text = page(folder.manifest, family_named(folder.manifest.family).sections(result))
        write_atomically(target, text.encode(errors="backslashreplace"))
    except OSError as error:
        hint = "choose another place with `--out`"
        raise SpecError(
            Diagnostic("unwritable", f"cannot write {path}: {error.strerror}", hint=hint)
        ) from None


def _require_free(path: Path, openings: tuple[bytes, ...]) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_OPENING)) in openings:
                return
    message = f"{path} exists and is not a report, so it is not overwritten"
    raise SpecError(Diagnostic("file-exists", message, hint="name a new file with `--out`"))
