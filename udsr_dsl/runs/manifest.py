"""`run.json`: what a saved run was asked to do."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.family.record import reading
from udsr_dsl.runs.families import FAMILIES

FORMAT = 1
NAME = "run.json"


@dataclass(frozen=True)
class Manifest:
    """`spec` and `data` are absolute paths, or None for what was given in memory.

    `texts` holds the spec and every file that it uses. `fingerprint` is None until the data have been read.
    """

    family: str
    release: str
    spec: str | None
    texts: Mapping[str, str]
    data: str | None
    fingerprint: str | None
    seed: int
    jobs: int
    time: float | None
    evaluations: int | None
    encoding: str | None = None  # of the data, and only written if one was named

    def encoded(self) -> bytes:
        fields = {name: value for name, value in asdict(self).items() if value or name != "encoding"}
        return json.dumps({"format": FORMAT, **fields}, indent=2).encode() + b"\n"


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / NAME).is_file():
        hint = "give the folder that `udsr run --out` wrote"
        raise DataError(Diagnostic("not-a-run", f"{folder} is not a saved run: it has no {NAME}", hint=hint))
    with reading(path):
        fields = json.loads(path.read_bytes())
        if (number := fields.pop("format")) != FORMAT:
            message = f"{path} has format {number!r}, and this release reads only format {FORMAT}"
            raise DataError(Diagnostic("later-format", message, hint="upgrade udsr"))
        manifest = Manifest(**fields)
        if not all(isinstance(text, str) for text in (manifest.texts[""], *manifest.texts.values())):
            raise TypeError("a spec is not text")
        if manifest.family not in FAMILIES:
            raise KeyError(manifest.family)
        return manifest


def fingerprint(data: Iterable[np.ndarray | Sequence[str] | None]) -> str:
    """Of values, so that the name and the format of their file make no difference."""
    digest = hashlib.sha256()
    for part in data:
        if isinstance(part, np.ndarray):
            values = np.where(np.isnan(part), np.nan, part + 0.0).astype("<f8")  # one NaN and one zero
            digest.update(json.dumps(values.shape).encode() + values.tobytes())
        else:
            digest.update(json.dumps(part).encode())
    return digest.hexdigest()
