"""The training loop of `udsr pretrain`, with its checkpoints."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.formulas.components.dsr.adam import Adam
from udsr_dsl.formulas.components.pretrained import tuning
from udsr_dsl.formulas.components.pretrained.encoder import Encoder
from udsr_dsl.formulas.components.pretrained.objectives import reinforcement, supervised
from udsr_dsl.formulas.components.pretrained.problems import generators_of
from udsr_dsl.formulas.components.pretrained.weights import Weights, read_weights, untrained, write_weights
from udsr_dsl.language.digest import digest
from udsr_dsl.language.settings import DsrSettings
from udsr_dsl.language.spec import CheckedSpec

_OBJECTIVES = {"sl": (supervised, tuning.SL_RATE), "rl": (reinforcement, tuning.RL_RATE)}


@dataclass(frozen=True)
class Recipe:
    """All that decides the outcome. `start` is a weights file to go on from.

    `laws` is the share of the problems that look like physical laws.
    """

    specs: Sequence[CheckedSpec]
    objective: str
    steps: int
    seed: int
    start: Path | None = None
    laws: float = 0.0


def checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def train(recipe: Recipe, out: Path, device: str, watch: Callable[[int, float], None]) -> None:
    """Write new weights to `out`, going on from its checkpoint if there is one.

    `watch` gets the number of steps taken, and the objective's figure for the last. A step's random numbers
    depend on the seed and its number alone, so an interruption changes nothing.
    """
    _require_new(out)
    place = _usable(device)
    generators = [generators_of(spec, recipe.laws) for spec in recipe.specs]
    settings = generators[0][0].space.spec.pipeline.dsr or DsrSettings()
    weights = _resumed(_beginning(recipe, settings.hidden), checkpoint_of(out))
    *earlier, run = weights.history
    encoder = Encoder(weights, place)
    optimiser = Adam(list(encoder.tensors.values()), tuning.BETA2, weights.moments, run["done"])
    objective, rate = _OBJECTIVES[recipe.objective]

    def after(done: int) -> Weights:
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in encoder.tensors.items()}
        return Weights(arrays, (*earlier, run | {"done": done}), optimiser.moments.cpu().numpy())

    saved = -np.inf
    for step in range(run["done"], recipe.steps):
        rng = np.random.default_rng([recipe.seed, len(earlier), step, 1])
        of_spec = generators[step % len(generators)]
        loss, figure = objective(encoder, of_spec[rng.integers(len(of_spec))], rng)
        schedule = min(1, (step + 1) / tuning.WARM_UP, 2 * (1 - step / recipe.steps))
        optimiser.descend(loss, rate * schedule, tuning.LONGEST_GRADIENT)
        if time.monotonic() - saved >= tuning.CHECKPOINT_SECONDS:
            write_weights(after(step + 1), checkpoint_of(out))
            saved = time.monotonic()
        watch(step + 1, figure)
    write_weights(after(recipe.steps), checkpoint_of(out))
    _require_new(out)
    write_weights(replace(after(recipe.steps), moments=None), out)
    checkpoint_of(out).unlink()


def _require_new(out: Path) -> None:
    if os.path.lexists(out):
        hint = "remove it, or choose another `--out`; `--start` trains a copy further"
        raise SpecError(Diagnostic("exists", f"{out} already exists", hint=hint))
    if not out.parent.is_dir():
        raise SpecError(Diagnostic("unwritable", f"there is no folder {out.parent}", hint="create it first"))


def _usable(device: str) -> torch.device:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        message = f"cannot use the device `{device}`: {str(error).splitlines()[0][:120]}"
        hint = "give `cpu`, or a device that this build of torch supports, such as `cuda`"
        raise SpecError(Diagnostic("bad-option", message, hint=hint)) from None
    return torch.device(device)


def _beginning(recipe: Recipe, hidden: int) -> Weights:
    rng = np.random.default_rng(recipe.seed)
    start = read_weights(recipe.start) if recipe.start else untrained(hidden, rng)
    run: dict[str, Any] = {
        "objective": recipe.objective,
        "specs": hashlib.sha256(" ".join(map(digest, recipe.specs)).encode()).hexdigest()[:16],
        "laws": recipe.laws or None,  # as in the checkpoints that have no such entry
        "seed": recipe.seed,
        "steps": recipe.steps,
        "done": 0,
    }
    return Weights({**untrained(start.hidden, rng).arrays, **start.arrays}, (*start.history, run))


def _resumed(beginning: Weights, checkpoint: Path) -> Weights:
    if not os.path.lexists(checkpoint):
        return beginning
    found, wanted = read_weights(checkpoint), beginning.history[-1]
    run = found.history[-1] if found.history else {}
    changed = [key for key in wanted if key != "done" and run.get(key) != wanted[key]]
    changed += ["start"] * (found.history[:-1] != beginning.history[:-1] or found.moments is None)
    if changed:
        message = f"{checkpoint} is from another run, which differs in: {', '.join(changed)}"
        hint = "repeat that run's command to finish it, remove the checkpoint, or choose another `--out`"
        raise SpecError(Diagnostic("other-run", message, hint=hint))
    return found
