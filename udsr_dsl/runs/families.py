"""The families of models, each imported on first use."""

from __future__ import annotations

from typing import Any

from udsr_dsl.family.protocol import Family
from udsr_dsl.language.spec import CheckedSpec

FAMILIES = {  # and titles
    "formulas": "A formula",
    "targets": "Formulas",
    "dynamics": "Differential equations",
    "kernels": "A kernel",
    "matrices": "A matrix structure",
}


def family_named(name: str) -> Family[Any]:
    """The imports are written out so that the type checker holds each module to the protocol."""
    if name == "kernels":
        from udsr_dsl.kernels import family as kernels

        return kernels
    if name == "matrices":
        from udsr_dsl.matrices import family as matrices

        return matrices
    if name == "dynamics":
        from udsr_dsl.dynamics import family as dynamics

        return dynamics
    if name == "targets":
        from udsr_dsl.targets import family as targets

        return targets
    from udsr_dsl.formulas import family as formulas

    return formulas


def family_of(spec: CheckedSpec) -> Family[Any]:
    return family_named(spec.program.family)
