"""Apply the tests for structure again and again, down to the parts that have to be searched."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, substitute, walk, write_out
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.dimensionless import Reduction, reductions
from udsr_dsl.formulas.components.aif.inner import central_rows, inner_function, section
from udsr_dsl.formulas.components.aif.merging import Variable
from udsr_dsl.formulas.components.aif.nested import Nested
from udsr_dsl.formulas.components.aif.scaling import apparent_dimensions
from udsr_dsl.formulas.components.aif.structure import Inputs, Structure
from udsr_dsl.formulas.components.aif.surrogate import Surrogate, keeps_sign
from udsr_dsl.formulas.components.budget import OutOfTime
from udsr_dsl.formulas.components.decomposition import Decomposition
from udsr_dsl.formulas.space.signatures import named_dimensions, signatures
from udsr_dsl.language.bound import BoundSpec, Kind

_LARGEST = 1e140  # beyond which squares overflow

Role = Literal["factor", "term", "summand", "argument"]


@dataclass(frozen=True)
class Part:
    """A function to search for. Each of its `columns` is a formula of the inputs and of inner parts.

    A column takes the name of an input that went into it. `values` estimate the part on each row. A factor
    is known up to a scale, a term or an inner summand up to an offset as well, and an inner argument up to
    any function.
    """

    name: str
    role: Role
    columns: Mapping[str, Expr]
    values: np.ndarray

    @property
    def inner(self) -> bool:
        return self.role in ("summand", "argument")


@dataclass(frozen=True)
class Plan:
    """`template` is the target in terms of the parts that are not inner, and is linear in each of them."""

    template: Expr
    parts: tuple[Part, ...]
    tree: Decomposition
    data: Dataset


@dataclass(frozen=True)
class _Task:
    """`columns` say what each input of `data` stands for, and `values` estimate its target."""

    data: Dataset
    columns: Mapping[str, Expr]
    values: np.ndarray
    role: Role = "factor"

    def over(self, formulas: Mapping[str, Expr], known: Mapping[str, np.ndarray] | None = None) -> _Task:
        """The same target as a function of these formulas of the present columns, and of `known` parts."""
        inputs = {
            name: evaluate(expr, {**self.data.inputs, **(known or {})}) for name, expr in formulas.items()
        }
        columns = {name: substitute(expr, self.columns) for name, expr in formulas.items()}
        return replace(self, data=replace(self.data, inputs=inputs), columns=columns)

    def only(self, group: Inputs) -> _Task:
        return self.over({name: Symbol(name) for i, name in enumerate(self.columns) if i in group})

    def over_factor(self, factor: np.ndarray) -> _Task:
        """What is left of the target after dividing. A row where that cannot be done loses its weight."""
        values = divided(replace(self.data, target=self.values), factor).target
        return replace(self, data=divided(self.data, factor), values=values)


def divided(data: Dataset, factor: np.ndarray) -> Dataset:
    """The target over a factor, weighted so that residuals count as they did before."""
    least = 1e-9 * np.abs(factor).mean()
    factor = np.where(np.abs(factor) < least, least, factor)
    weights = np.abs(factor) * (1 if data.weights is None else data.weights)
    return replace(data, target=data.target / factor, weights=weights / weights.max())


@dataclass(frozen=True)
class _Solved:
    expr: Expr
    tree: Decomposition
    values: np.ndarray


class Planner:
    """Once the deadline has passed, whatever is left is searched as it stands, and `hurried` is true."""

    def __init__(self, spec: BoundSpec, rng: np.random.Generator, deadline: float) -> None:
        self._spec, self._rng, self._deadline = spec, rng, deadline
        self._tokens = {token.name for token in spec.tokens}
        self._parts: list[Part] = []
        self._shown: dict[str, Expr] = {column.name: Symbol(column.symbol) for column in spec.inputs}
        taken = self._tokens | set(spec.definitions) | {column.symbol for column in spec.inputs}
        self._names = (f"f{n}" for n in itertools.count(1) if f"f{n}" not in taken)
        self.hurried = False

    def plan(self, data: Dataset) -> Plan | None:
        """None if no structure is found. The rows should be in random order."""
        self._rows = data
        task = _Task(data, {name: Symbol(name) for name in data.inputs}, data.target)
        with np.errstate(all="ignore"):
            solved = self._reduce(task) if self._spec.units else self._solve(task)
        return (
            Plan(solved.expr, tuple(self._parts), solved.tree, data) if solved and solved.tree.parts else None
        )

    def _node(self, kind: str, task: _Task, *parts: Decomposition) -> Decomposition:
        inputs = tuple(to_text(substitute(expr, self._shown)) for expr in task.columns.values())
        return Decomposition(kind, inputs, parts)

    def _leaf(self, task: _Task) -> _Solved:
        self._parts.append(part := Part(next(self._names), task.role, task.columns, task.values))
        return _Solved(Symbol(part.name), replace(self._node("search", task), name=part.name), task.values)

    def _reduce(self, task: _Task) -> _Solved | None:
        """All that follows is dimensionless, so that no later step can break a unit."""
        spec = self._spec
        assert spec.equation.target is not None
        known = [
            (t, s.result) for t, s in zip(spec.tokens, signatures(spec), strict=False) if t.kind is Kind.KNOWN
        ]
        consts = {token.name: form for token, form in known if form}
        if not (spec.equation.target.unit.dimension or any(named_dimensions(spec).values())):
            return self._solve(task)
        inputs = named_dimensions(spec)
        found = reductions(spec.equation.target.unit.dimension, inputs, consts, self._tokens, inputs)
        step = self._in_groups("dimensionless", task, found)
        return step() if step else None

    def _in_groups(self, kind: str, task: _Task, found: Iterable[Reduction]) -> Callable[[], _Solved] | None:
        """Of the shortest reductions, the one whose scale comes nearest to the target."""
        definitions = self._spec.definitions
        options: list[tuple[int, float, int, Reduction, np.ndarray]] = []
        for one in (one for one in found if one.groups and (not one.scale or "*" in self._tokens)):
            scale = evaluate(write_out(one.scale or Number(1), definitions), task.data.inputs)
            logs = np.log(np.abs(task.values / scale))
            if np.isfinite(scale).all() and len(logs := logs[np.isfinite(logs)]):
                options.append((one.length, logs.std(), len(options), one, scale * np.ones(task.data.rows)))
        if not options:
            return None
        *_, best, scale = min(options)
        rest = task.over({name: write_out(expr, definitions) for name, expr in best.groups.items()})
        columns = {name: substitute(expr, task.columns) for name, expr in best.groups.items()}
        rest = replace(rest, columns=columns).over_factor(scale)
        if not all(np.isfinite(x).all() for x in (rest.data.target, *rest.data.inputs.values())):
            return None

        def step() -> _Solved:
            solved = self._solve(rest)
            expr = call("*", substitute(best.scale, task.columns), solved.expr) if best.scale else solved.expr
            return _Solved(expr, self._node(kind, task, solved.tree), solved.values * scale)

        return step

    def _solve(self, task: _Task) -> _Solved:
        varying = tuple(i for i, x in enumerate(task.data.inputs.values()) if np.ptp(x) > 0)
        if 0 < len(varying) < len(task.columns):
            return self._then("irrelevant", task, task.only(varying))
        columns = task.data.target, *task.data.inputs.values()
        if len(varying) < 2 or not all(np.abs(x).max() < _LARGEST for x in columns):
            return self._leaf(task)
        try:
            surrogate = Surrogate(task.data, self._rng, self._deadline)
            structure = Structure(task.data, surrogate, self._tokens, self._deadline)
            if not structure.testable:
                return self._leaf(task)
            task = replace(task, values=surrogate.held_out)
            step = self._step(task, structure)
        except OutOfTime:
            self.hurried, step = True, None
        return step() if step else self._leaf(task)

    def _step(self, task: _Task, structure: Structure) -> Callable[[], _Solved] | None:
        """Steps that leave one smaller problem with the true target come before those that leave several."""
        everything = range(len(task.columns))
        if 0 < len(idle := structure.irrelevant()) < len(everything):
            return lambda: self._then("irrelevant", task, task.only(tuple(set(everything) - set(idle))))
        variables = structure.merges(functions=False)
        # Groups would tear a sum or a difference apart, whereas they take in every product and ratio.
        adds = any(isinstance(x, Apply) and x.name in ("+", "-") for v in variables for x in walk(v.expr))
        if step := (None if adds else self._scaling(task, structure)) or self._merge(task, variables):
            return step
        splits = [
            (*found, product)
            for product, sign in ((False, "+"), (True, "*"))
            if sign in self._tokens and (found := structure.separable(product))
        ]
        if splits:
            return lambda: self._split(task, structure, *min(splits)[1:])
        if task.role == "term" and "*" in self._tokens and (offset := structure.offset()):
            data = replace(task.data, target=task.data.target - offset)  # which is left to the other terms
            return lambda: self._solve(_Task(data, task.columns, task.values - offset))
        if step := self._merge(task, structure.merges(functions=True)):
            return step
        # Two inputs are seldom easier as three parts, and only the whole is also searched as it stands.
        wanted = len(everything) > 2 or task.data is self._rows
        if wanted and "+" in self._tokens and (inner_sum := Nested.find(structure, additive=True)):
            return lambda: self._nest("additivity", task, inner_sum.summands())
        if nested := Nested.find(structure, additive=False):
            group = nested.group
            return lambda: self._nest("symmetry", task, {group: inner_function(structure, group)})
        return None

    def _then(self, kind: str, task: _Task, smaller: _Task, *inner: Decomposition) -> _Solved:
        solved = self._solve(smaller)
        return replace(solved, tree=self._node(kind, task, *inner, solved.tree))

    def _scaling(self, task: _Task, structure: Structure) -> Callable[[], _Solved] | None:
        """Not within a term, which is known only up to an offset."""
        if task.role != "factor" or not (dimensions := apparent_dimensions(structure)):
            return None
        divisors = [name for name, x in task.data.inputs.items() if keeps_sign(x)]
        return self._in_groups("scaling", task, reductions(*dimensions, {}, self._tokens, divisors))

    def _merge(self, task: _Task, variables: list[Variable]) -> Callable[[], _Solved] | None:
        if len(variables) == len(names := list(task.columns)):
            return None
        smaller = task.over({names[variable.members[0]]: variable.expr for variable in variables})
        return lambda: self._then("composition" if len(variables) == 1 else "merge", task, smaller)

    def _split(self, task: _Task, structure: Structure, groups: list[Inputs], product: bool) -> _Solved:
        """Each part's target is the true one less the others, whose errors are then just more noise."""
        anchors = central_rows(structure, tuning.SPLIT_ANCHORS)
        anchor = anchors[np.abs(task.values[anchors]).argmax() * product]
        values, solved = [section(structure, group, anchor) for group in groups], []
        values[1:] = [x / x[anchor] if product else x - x[anchor] for x in values[1:]]
        for k, group in enumerate(groups):
            others, part = values[:k] + values[k + 1 :], task.only(group)
            if product:
                part = replace(part, data=divided(part.data, np.prod(others, axis=0)), role="factor")
            else:
                part = replace(
                    part, data=replace(part.data, target=part.data.target - sum(others)), role="term"
                )
            solved.append(self._solve(replace(part, values=values[k])))
            values[k] = solved[-1].values
        expr = reduce(lambda a, b: call("*" if product else "+", a, b), [part.expr for part in solved])
        tree = self._node("product" if product else "sum", task, *(part.tree for part in solved))
        whole = np.prod(values, axis=0) if product else np.sum(values, axis=0)
        return _Solved(expr, tree, whole if product else whole + np.median(task.values - whole))

    def _nest(self, kind: str, task: _Task, inner: Mapping[Inputs, np.ndarray]) -> _Solved:
        """The sum of the inner parts takes the place of their inputs."""
        role: Role = "summand" if len(inner) > 1 else "argument"
        solved = [self._leaf(replace(task.only(group), values=x, role=role)) for group, x in inner.items()]
        known = {part.tree.name or "": part.values for part in solved}
        used, names = sum(inner, ()), list(task.columns)
        formulas: dict[str, Expr] = {name: Symbol(name) for i, name in enumerate(names) if i not in used[1:]}
        formulas[names[used[0]]] = reduce(lambda a, b: call("+", a, b), [part.expr for part in solved])
        return self._then(kind, task, task.over(formulas, known), *(part.tree for part in solved))
