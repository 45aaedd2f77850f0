"""A system of equations as a program for the integrator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.integrator import WORK_ROWS, Machine, integrate
from udsr_dsl.dynamics.system import System
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, call, evaluate, leaf_value
from udsr_dsl.numerics.lanes import LANES

ROUGH, ACCURATE = 1e-6, 1e-11  # tolerances


@dataclass(frozen=True)
class Effort:
    """The steps after which a trajectory counts as failed: so many, and so many more for each row.

    They are for the tolerance `ROUGH`, and grow as a finer one needs.
    """

    steps: int
    per_row: int


THOROUGH, PLENTIFUL, BRISK = Effort(40_000, 40), Effort(3_000, 20), Effort(800, 8)


class Simulator:
    """`names` are those of the numbers in `expr`, which is `Parts.joined`. It runs `lanes` sets at once."""

    def __init__(
        self, system: System, expr: Expr, names: Sequence[str], courses: Courses, lanes: int = 1
    ) -> None:
        self._system, self._names, self._courses = system, names, courses
        self._parts = system.parts(expr)
        self.width = width = -(-lanes // LANES) * LANES
        leaves = [*system.states, system.time, *courses.inputs, *names]
        self._numbers = slice(len(leaves) - len(names), len(leaves))
        code, rates, literals, count = _assembled([*self._parts.rates, Number(1)], leaves)
        registers, n = np.zeros((count, width)), len(rates)
        registers[list(literals)] = np.array([*literals.values()])[:, None]
        buffers = np.zeros((WORK_ROWS, n * width)), np.zeros((n, n)), np.zeros((n, 2 * n)), np.zeros(n)
        self._machine = Machine(np.array(code, np.int64).reshape(-1, 4), np.array(rates), registers, *buffers)
        anchors = np.full((len(courses.times), n - 1), np.nan)
        for name, cells in zip(system.outputs, courses.measured.T, strict=False):
            if name in system.states:
                anchors[:, system.states.index(name)] = cells
        self._rows = np.column_stack([anchors, courses.times, *courses.inputs.values()])

    def states(
        self, numbers: np.ndarray, pull: float = 0, tolerance: float = ACCURATE, effort: Effort = THOROUGH
    ) -> np.ndarray:
        """From `numbers[group, name, lane]`, to `[row, state, lane]`. NaN from where a trajectory fails."""
        courses, registers, n = self._courses, self._machine.registers, len(self._system.states)
        known = self._columns(numbers, courses.firsts)
        starts = np.empty((len(numbers), n, self.width))
        for i, start in enumerate(self._parts.starts):
            starts[:, i] = evaluate(start, known)
        out = np.full((len(courses.times), n, self.width), np.nan)
        for group, span in enumerate(courses.spans):
            registers[:n], registers[self._numbers] = starts[group], numbers[group]
            steps = int(
                (effort.steps + effort.per_row * (span.stop - span.start)) * (ROUGH / tolerance) ** 0.2
            )
            is_whole = integrate(self._machine, self._rows[span], float(pull), tolerance, steps, out[span])
            if not is_whole and effort is not THOROUGH:
                break
        return out

    def outputs(self, numbers: np.ndarray, states: np.ndarray) -> np.ndarray:
        """What is measured, as `[row, output, lane]`."""
        system, count = self._system, len(self._system.outputs)
        if system.outputs == system.states[:count]:
            return states[:, :count]
        known = self._columns(numbers[self._courses.groups], slice(None))
        known |= dict(zip(system.states, states.swapaxes(0, 1), strict=True))
        values = (np.broadcast_to(evaluate(one, known), states[:, 0].shape) for one in self._parts.outputs)
        return np.stack([*values], axis=1)

    def _columns(self, numbers: np.ndarray, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
        given: Mapping[str, np.ndarray] = {self._system.time: self._courses.times, **self._courses.inputs}
        known = {name: column[rows, None] for name, column in given.items()}
        return known | dict(zip(self._names, numbers.swapaxes(0, 1), strict=True))


def _assembled(
    exprs: Sequence[Expr], leaves: Sequence[str]
) -> tuple[list[tuple[int, ...]], list[int], dict[int, float], int]:
    """Instructions, the register of each formula, those of literals, and the number of all."""
    places: dict[object, int] = {name: i for i, name in enumerate(leaves)}
    code: list[tuple[int, ...]] = []
    literals: dict[int, float] = {}

    def place(node: Expr) -> int:
        match node:
            case Symbol(name) if name in places:
                return places[name]
            case Apply("^", (base, Number(2 | 3 as power))):
                return place(call("square" if power == 2 else "cube", base))
            case Apply("^", (base, Number(4 | 5 | 6 as power))):
                return place(call("*", base, call("^", base, Number(power - 1))))
            case Apply(name, args):
                step = OPERATORS[name].code, place(args[0]), place(args[-1]) if args[1:] else 0
                if step not in places:
                    code.append((*step, places.setdefault(step, len(places))))
                return places[step]
        value = float(leaf_value(node, {}))
        literals[places.setdefault(value, len(places))] = value
        return places[value]

    return code, list(map(place, exprs)), literals, len(places)
