"""Files that spare later runs some work. Any of them may be missing or damaged, and is then made again."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

_CHECKSUM = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("udsr"))


def digest_of(*facts: object) -> str:
    """For the name of a file: all that its content depends on."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def recall(name: str) -> bytes | None:
    with suppress(OSError):
        saved = (cache_folder() / name).read_bytes()
        if hashlib.sha256(saved[_CHECKSUM:]).digest() == saved[:_CHECKSUM]:
            return saved[_CHECKSUM:]
    return None


def keep(name: str, content: bytes) -> None:
    """Without a folder to write in, or room in it, nothing is kept."""
    path = cache_folder() / name
    partial = path.with_suffix(f".{uuid4().hex}")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
