"""Putting declarations after the ones that they use."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from udsr_dsl.errors import Span, fault
from udsr_dsl.language.faults import Faults


def without_cycles(graph: Mapping[str, list[str]], spans: Mapping[str, Span], faults: Faults) -> list[str]:
    """`graph` gives the names that each name uses. Those on a cycle are reported and left out."""
    while True:
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            circle = error.args[1][::-1]
        message = f"`{circle[0]}` is defined in terms of itself: {' uses '.join(circle)}"
        faults.add(fault("cycle", message, spans[circle[0]], "a declaration cannot be recursive"))
        graph = {name: used for name, used in graph.items() if name not in circle}
