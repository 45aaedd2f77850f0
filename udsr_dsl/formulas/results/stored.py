"""A result to and from the record of a saved run. The names of its fields are part of format 1."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.expression.tree import Apply, Symbol, walk
from udsr_dsl.family.record import Record
from udsr_dsl.formulas.components.decomposition import Decomposition
from udsr_dsl.formulas.results.evidence import Conditions, Evidence, Legend, Prior, Rows, Step
from udsr_dsl.formulas.results.exports.signature import Snapped, Symbolic
from udsr_dsl.formulas.results.noise import Noise
from udsr_dsl.formulas.results.result import Check, Constant, HeldOut, Model, Recipe, Result, entry_of

_LISTS = ("front", "near_ties", "guesses")
_OF_A_RESULT = ("params", "target", "variables", "evaluations", "seconds", "seed", "stopped")
_OF_A_MODEL = ("text", "complexity", "r2", "rmse", "bits", "chi2", "dof", "holes")
_COLUMNS = ("observed", "sigma", "held", "groups", "weights", "outlying")


def to_record(result: Result) -> Record:
    evidence = result._evidence
    arrays: dict[str, np.ndarray] = {}
    assert evidence is not None
    rows, stored = evidence.rows, {name: getattr(result, name) for name in _OF_A_RESULT}
    for name in _LISTS:
        stored[name] = list(map(_stored, getattr(result, name)))
        arrays |= {
            f"{name}.{i}.covariance": model.covariance for i, model in enumerate(getattr(result, name))
        }
    arrays |= {f"rows.{name}": column for name in _COLUMNS if (column := getattr(rows, name)) is not None}
    arrays |= {f"rows.inputs.{symbol}": column for symbol, column in rows.inputs.items()}
    arrays |= {f"rows.sigmas.{symbol}": column for symbol, column in rows.input_sigmas.items()}
    stored |= {
        "best": next(i for i, model in enumerate(result.front) if model is result.best),
        "notes": result.notes,
        "unused_params": result.unused_params,
        "decomposition": result.decomposition and asdict(result.decomposition),
        "rows": {"count": rows.count, "labels": rows.labels},
        "target_header": evidence.legend.header,
        "units": evidence.legend.units,
        "noise": evidence.noise,
        "noise_model": asdict(result.noise),
        "holdout": evidence.holdout,
        "priors": list(map(asdict, evidence.priors)),
        "course": list(map(asdict, evidence.course)),
        "conditions": asdict(evidence.conditions),
    }
    return Record(stored, arrays)


def _stored(model: Model) -> dict[str, Any]:
    recipe = {field.name: getattr(model._recipe, field.name) for field in fields(Recipe)}
    entry = entry_of(model)
    entry["text"] = entry.pop("expression")
    return entry | {
        "recipe": recipe | {"expr": flattened(model._recipe.expr)},
        "symbolic": model._symbolic and model._symbolic.stored(),
    }


def from_record(record: Record) -> Result:
    stored, arrays = record.fields, record.arrays
    legend = Legend(stored["target"], stored["target_header"], dict(stored["units"]))
    front, near_ties, guesses = (
        tuple(_model(model, arrays[f"{name}.{i}.covariance"], legend) for i, model in enumerate(stored[name]))
        for name in _LISTS
    )
    _require_names(stored["target"], *stored["variables"])
    rows = Rows(
        count=stored["rows"]["count"],
        inputs={symbol: arrays[f"rows.inputs.{symbol}"] for symbol in stored["variables"]},
        observed=arrays["rows.observed"],
        held=arrays["rows.held"],
        sigma=arrays.get("rows.sigma"),
        groups=arrays.get("rows.groups"),
        labels=tuple(stored["rows"]["labels"]),
        weights=arrays.get("rows.weights"),
        outlying=arrays.get("rows.outlying"),
        input_sigmas={x: arrays[key] for x in stored["variables"] if (key := f"rows.sigmas.{x}") in arrays},
    )
    priors, course = tuple(Prior(**p) for p in stored["priors"]), tuple(Step(**s) for s in stored["course"])
    conditions = Conditions(**stored.get("conditions", {}))
    noise = Noise.from_stored(stored.get("noise_model", {"kind": stored.get("noise", "gaussian")}))
    scatter = noise.scatter.value if noise.scatter else 0.0
    return Result(
        best=front[stored["best"]],
        front=front,
        near_ties=near_ties,
        guesses=guesses,
        notes=tuple(stored["notes"]),
        unused_params=tuple(stored.get("unused_params", ())),
        decomposition=stored["decomposition"] and stored_decomposition(stored["decomposition"]),
        noise=noise,
        _evidence=Evidence(
            rows, legend, noise.kind, stored.get("holdout"), priors, course, conditions, scatter
        ),
        **{name: stored[name] for name in _OF_A_RESULT},
    )


def _model(stored: Mapping[str, Any], covariance: np.ndarray, legend: Legend) -> Model:
    recipe = Recipe(**stored["recipe"] | {"expr": rebuilt(stored["recipe"]["expr"])})
    _require_names(*recipe.headers, *recipe.groups)
    known = {"pi", *recipe.headers, *recipe.groups}
    for node in walk(recipe.expr):
        if isinstance(node, Symbol | Apply) and node.name not in (
            known if isinstance(node, Symbol) else OPERATORS
        ):
            raise KeyError(node.name)
    return Model(
        tokens=tuple(stored["tokens"]),
        constants=tuple(Constant(**constant) for constant in stored["constants"]),
        snapped=tuple(Snapped(**number) for number in stored.get("snapped", ())),
        covariance=covariance,
        checks=tuple(Check(**check) for check in stored["checks"]),
        held_out=stored["held_out"] and HeldOut(**stored["held_out"]),
        _recipe=recipe,
        _legend=legend,
        _symbolic=Symbolic.restored(stored["symbolic"]) if stored.get("symbolic") else None,
        **{name: stored[name] for name in _OF_A_MODEL},
    )


def _require_names(*symbols: str) -> None:
    """Exports write symbols into code."""
    for symbol in (symbol for symbol in symbols if not symbol.isidentifier()):
        raise ValueError(f"{symbol!r} is not a name")


def stored_decomposition(node: Mapping[str, Any]) -> Decomposition:
    parts = tuple(map(stored_decomposition, node["parts"]))
    return Decomposition(node["kind"], tuple(node["inputs"]), parts, node["name"])
