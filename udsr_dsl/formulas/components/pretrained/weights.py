"""The encoder's weights, and the safetensors file that holds them. Nothing here needs torch."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from udsr_dsl.errors import Diagnostic, Span, SpecError
from udsr_dsl.formulas.components.pretrained.features import CELL_FEATURES, COLUMN_FEATURES, TARGET_FEATURES
from udsr_dsl.formulas.components.pretrained.tokens import TOKEN_FEATURES

SHIPPED = Path(__file__).with_name("shipped.safetensors")
VERSION = 1  # of the layers, and of the features that they read
CELL, WIDTH, SEEDS, BLOCKS = 32, 64, 4, 2

_KEY = "udsr"  # the entry of the file's metadata that describes it, as JSON


@dataclass(frozen=True)
class Weights:
    """`history` describes each run of training that made them. Only a checkpoint has Adam's `moments`."""

    arrays: Mapping[str, np.ndarray]
    history: tuple[dict[str, Any], ...] = ()
    moments: np.ndarray | None = None

    @property
    def hidden(self) -> int:
        return self.arrays["recurrence.weight"].shape[1]


def _layers(hidden: int) -> dict[str, tuple[int, int]]:
    """Each affine layer's outputs and inputs."""
    layers = {
        "cell": (CELL, CELL_FEATURES),
        "cell.row": (CELL, CELL),
        "cell.in": (CELL, CELL),
        "cell.seeds": (SEEDS, CELL),
        "pooled": (WIDTH, SEEDS * CELL),
        "column.in": (2 * WIDTH, COLUMN_FEATURES),
        "column.out": (WIDTH, 2 * WIDTH),
        "target": (WIDTH, TARGET_FEATURES),
    }
    for block in range(BLOCKS):
        layers[f"block{block}.attend"] = (3 * WIDTH, WIDTH)
        layers[f"block{block}.merge"] = (WIDTH, WIDTH)
        layers[f"block{block}.in"] = (2 * WIDTH, WIDTH)
        layers[f"block{block}.out"] = (WIDTH, 2 * WIDTH)
    return layers | {
        "token": (WIDTH, TOKEN_FEATURES),
        "token.data": (2 * WIDTH, WIDTH),
        "token.in": (2 * WIDTH, WIDTH),
        "token.out": (WIDTH, 2 * WIDTH),
        "state": (2 * hidden, WIDTH),
        "gates": (4 * hidden, 3 * WIDTH),
        "recurrence": (4 * hidden, hidden),
        "logits": (hidden + 1, WIDTH),
    }


def _shapes(hidden: int, again: bool = True) -> dict[str, tuple[int, ...]]:
    """The layer `again` is optional. Weights that lack it do not count the inputs that they have used."""
    return {
        f"{name}.{part}": shape
        for name, both in (_layers(hidden) | ({"again": (1, WIDTH)} if again else {})).items()
        for part, shape in (("weight", both), ("bias", both[:1]))
    }


def untrained(hidden: int, rng: np.random.Generator) -> Weights:
    """Random weights, under which the policy adds nothing to the priors."""
    arrays = {name: np.zeros(shape, np.float32) for name, shape in _shapes(hidden).items()}
    for name, shape in _layers(hidden).items():
        gain = {"logits": 0, "token": 3, "gates": 0.5, "state": 0.5}.get(name, 1)
        arrays[f"{name}.weight"][:] = rng.normal(0, gain * shape[1] ** -0.5, shape)
    arrays["recurrence.bias"][hidden : 2 * hidden] = 1  # the gate that forgets starts open
    return Weights(arrays)


def checksum(arrays: Mapping[str, np.ndarray]) -> int:
    return reduce(lambda crc, name: zlib.crc32(arrays[name].tobytes(), crc), sorted(arrays), 0)


def write_weights(weights: Weights, path: Path) -> None:
    """The file appears whole or not at all."""
    arrays = {**weights.arrays, **({} if weights.moments is None else {"moments": weights.moments})}
    about = {"version": VERSION, "crc32": checksum(arrays), "history": weights.history}
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        try:
            with partial.open("wb") as file:
                file.write(save(arrays, {_KEY: json.dumps(about)}))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise SpecError(Diagnostic("unwritable", message, hint="choose another `--out`")) from None


def read_weights(path: str | Path, span: Span | None = None) -> Weights:
    """An empty `path` means the shipped weights. `span` is the place in a spec that asks for them."""
    file = Path(path or SHIPPED)

    def refused(cause: str, hint: str = "restore it, or make a new one with `udsr pretrain`") -> SpecError:
        hint = "reinstall udsr" if file == SHIPPED else hint
        return SpecError(Diagnostic("bad-weights", f"the weights file {file} {cause}", span, hint))

    if not os.path.isfile(file):
        cause = "is not a file" if os.path.exists(file) else "does not exist"
        raise refused(cause, "check the path; in a spec it is relative to the file that names it")
    try:
        with safe_open(file, "numpy") as opened:
            about = json.loads((opened.metadata() or {}).get(_KEY, "null"))
            if not isinstance(about, dict):
                raise refused("was not made by `udsr pretrain`", "no other program's weights can be used")
            if about.get("version") != VERSION:
                cause = f"has version {about.get('version')}, and this release reads version {VERSION}"
                raise refused(cause, "train it again with `udsr pretrain`")
            arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except SpecError:
        raise
    except OSError as error:
        raise refused(f"cannot be read: {error.strerror or error}", "check its permissions") from None
    except (SafetensorError, ValueError, TypeError) as error:
        raise refused(f"is damaged, or is not a safetensors file ({error})") from None
    history = about.get("history")
    if about.get("crc32") != checksum(arrays):
        raise refused("is damaged: its numbers do not match their checksum")
    if not isinstance(history, list) or not all(isinstance(run, dict) for run in history):
        raise refused("is damaged: its metadata have no history")
    moments = arrays.pop("moments", None)
    if flaw := _flaw(arrays):
        raise refused(f"does not match the network: {flaw}")
    return Weights(arrays, tuple(history), moments)


def _flaw(arrays: Mapping[str, np.ndarray]) -> str | None:
    shapes = _shapes(max(1, np.size(arrays.get("state.bias", ())) // 2), "again.bias" in arrays)
    for name in sorted(shapes.keys() ^ arrays.keys()):
        return f"`{name}` is {'missing' if name in shapes else 'unknown'}"
    for name, shape in shapes.items():
        if arrays[name].shape != shape or arrays[name].dtype != np.float32:
            return f"`{name}` is {arrays[name].dtype} {arrays[name].shape}, not float32 {shape}"
        if not np.isfinite(arrays[name]).all():
            return f"`{name}` is not finite"
    return None
