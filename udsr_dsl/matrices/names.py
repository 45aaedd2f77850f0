"""Structures in words."""

from __future__ import annotations

from udsr_dsl.language.matrix_forms import SCALED, Form

_USUAL = {
    "G": "no structure",
    "GG+G": "low rank",
    "MG+G": "clustering",
    "GM'+G": "clustering of columns",
    "BG+G": "binary features",
    "GB'+G": "binary features of columns",
    "CG+G": "random walk",
    "GC'+G": "random walk across columns",
    "M(GM'+G)+G": "co-clustering",
    "B(GB'+G)+G": "binary matrix factorisation",
    "(CG+G)G+G": "linear dynamical system",
    "G(GC'+G)+G": "linear dynamical system across columns",
    "(exp(G).*G)G+G": "sparse coding",
    "G(exp(G).*G)+G": "sparse coding of columns",
    "(exp(GG+G).*G)G+G": "sparse coding with dependent scales",
    "G(exp(GG+G).*G)+G": "sparse coding of columns with dependent scales",
    "(MG+G)(GM'+G)+G": "clustered tensor factorisation",
}
_TWINS = {
    "(MG+G)M'+G": "M(GM'+G)+G",
    "(BG+G)B'+G": "B(GB'+G)+G",
    "C(GG+G)+G": "(CG+G)G+G",
    "(GG+G)C'+G": "G(GC'+G)+G",
}
_BESIDE = {"M": "centres", "B": "weights", "C": "steps"}


def usual_twin(structure: str) -> str | None:
    """The customary spelling of a product of three that differs from it only in where the inner noise is."""
    return _TWINS.get(structure)


def name_of(form: Form) -> str:
    if name := _USUAL.get(usual_twin(str(form)) or str(form)):
        return name
    if form.kind == SCALED:
        return "sparse" + f" (scales: {name_of(form.parts[0])})" * bool(form.parts[0].parts)
    plain = Form(form.kind, tuple(Form("G") if part.parts else part for part in form.parts))
    details = [
        f"{_BESIDE.get(other.kind[0], f'{side} factors')}: {name_of(part)}"
        for side, part, other in zip(("row", "column"), form.parts, form.parts[::-1], strict=True)
        if part.parts
    ]
    return f"{name_of(plain)} ({'; '.join(details)})"
