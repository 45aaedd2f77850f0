"""Plain values and arrays, kept together in one safetensors file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save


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
