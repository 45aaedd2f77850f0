"""The path of a text file together with its encoding."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class EncodedPath(os.PathLike[str]):
    """It goes wherever a path does, and `read_table` decodes by it. With no `encoding` it is UTF-8."""

    path: str | os.PathLike[str]
    encoding: str | None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def encoding_of(source: object) -> str | None:
    return source.encoding if isinstance(source, EncodedPath) else None
