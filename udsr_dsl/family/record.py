"""Plain values and arrays, kept together in one safetensors file."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from udsr_dsl.errors import DataError, Diagnostic, UdsrError


@dataclass(frozen=True)
class Record:
    """`fields` holds what JSON can, with NaN and infinities too. Tuples come back as lists."""

    fields: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    def encoded(self) -> bytes:
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        return save(arrays, {"udsr": json.dumps(self.fields)})


def read_record(path: Path) -> Record:
    with safe_open(path, "numpy") as file:
        names = file.keys()
        return Record(json.loads(file.metadata()["udsr"]), {name: file.get_tensor(name) for name in names})


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Anything amiss in a saved file becomes an error that names it."""
    try:
        yield
    except UdsrError:
        raise
    except OSError as error:
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {error.strerror or error}")) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
        message = f"{path} is damaged ({type(error).__name__}: {error!s:.80})"
        raise DataError(Diagnostic("damaged-run", message, hint="restore it from a copy")) from None
