"""A result in brief: its formulas, its constants, and what has to be said about them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from udsr_dsl.family.digits import value_and_error
from udsr_dsl.family.document import Block, Listing, Paragraph
from udsr_dsl.formulas.results.result import Constant, HeldOut, Model, Result
from udsr_dsl.numerics.likelihoods import is_too_large

REASONS = {
    "exact": "an exact fit",
    "noise": "a formula that leaves only noise",
    "exhausted": "the last formula that the spec allows",
    "time": "the time limit",
    "evaluations": "the limit on evaluations",
    "interrupted": "an interruption",
}
METHODS = {"proved": "proved over the whole range", "sampled": "holds on a dense sample of the range"}


class Scores(Protocol):
    @property
    def r2(self) -> float: ...
    @property
    def rmse(self) -> float: ...
    @property
    def chi2(self) -> float | None: ...
    @property
    def dof(self) -> int | None: ...
    @property
    def held_out(self) -> HeldOut | None: ...


def r2_text(value: float) -> str:
    """Close to 1, the distance from it says more than the nines do."""
    if 0 < 1 - value < 1e-4:
        return f"1 - {1 - value:.0e}"
    return f"{value:.4f}" if value > -10 else f"{value:.2g}"


def fit_headings(model: Scores) -> list[str]:
    return ["R²", "RMSE", *["held out"] * bool(model.held_out), *["χ²"] * (model.chi2 is not None)]


def fit_cells(model: Scores) -> list[str]:
    cells = [r2_text(model.r2), f"{model.rmse:.3g}"]
    if model.held_out:
        cells.append("undefined" if model.held_out.rmse is None else f"{model.held_out.rmse:.3g}")
    return cells if model.chi2 is None else [*cells, f"{model.chi2:.4g}"]


def formulas(result: Result, shown: Callable[[Model], str]) -> Listing:
    """`#` is the position in the front, which `udsr export --pick` takes."""
    headings = ["", "#", "size", *fit_headings(result.best), "bits"]
    marked = [(">" if m is result.best else "tie" if m in result.near_ties else "", m) for m in result.front]
    marked += [("tie", model) for model in result.near_ties if model not in result.front]
    marked += [("guess", model) for model in result.guesses]
    rows = []
    for i, (mark, model) in enumerate(marked):
        cells = [mark, str(i) if i < len(result.front) else "", str(model.complexity)]
        rows.append([*cells, *fit_cells(model), f"{model.bits - result.best.bits:+.4g}", shown(model)])
    return Listing(
        [*headings, "formula (numbers rounded)"], rows, [i for i, row in enumerate(rows) if row[0] == ">"]
    )


def failures(model: Model) -> str:
    return "".join(f"  (fails {check.property})" for check in model.checks if not check.holds)


def constants(model: Model, unused: Sequence[str] = ()) -> Listing:
    return numbers("constant", model.constants, unused)


def numbers(heading: str, listed: Sequence[Constant], unused: Sequence[str] = ()) -> Listing:
    rows = []
    for constant in listed:
        name = constant.name if constant.group is None else f"{constant.name}[{constant.group}]"
        value, error = value_and_error(constant.value, constant.error)
        unit = constant.unit if constant.unit != "1" else None
        rows.append([name, value, error, "; ".join(filter(None, (unit, constant.flag)))])
    rows += [[name, "-", "-", "unused"] for name in unused]
    return Listing([heading, "value", "error", ""], rows)


def effort(result: Result) -> str:
    spent = f"in {result.seconds:.1f} s with seed {result.seed}"
    if result.stopped == "fitted":
        return f"Fitted from {result.evaluations:,} starts {spent}."
    count = f"{result.evaluations:,} evaluation" + "s" * (result.evaluations != 1)
    best, reason = result.best, REASONS[result.stopped]
    if result.stopped == "noise" and is_too_large(best.chi2 or 0.0, best.dof or 0):
        reason = "a formula whose residuals show no pattern"
    return f"{count} {spent}; stopped at {reason}."


def notes(result: Result) -> list[str]:
    structure = [f"To `aif`, the data look like {result.decomposition}"] if result.decomposition else []
    return [*result.notes, *structure]


def chi2_text(model: Scores) -> str:
    return f"χ² is {model.chi2:.5g} for {model.dof:,} degrees of freedom."


def remarks(result: Result) -> Iterator[str]:
    best = result.best
    yield effort(result)
    yield from (
        f'{symbol} is the column "{header}".'
        for symbol, header in result.variables.items()
        if symbol != header
    )
    if result.stopped != "exact":
        yield str(result.noise)
    yield from notes(result)
    if best.held_out:
        yield f"`held out` is the RMSE on {best.held_out.rows:,} rows that the search never saw."
    if best.chi2 is not None:
        yield chi2_text(best)
    yield from (f"{check.property}: {METHODS[check.method]}." for check in best.checks)
    if result.near_ties:
        yield "The data support each tie almost as well as the chosen formula."
    yield from (f"?{name} = {text}" for name, text in best.holes.items())


def summary(result: Result) -> list[Block]:
    tables = [
        formulas(result, lambda model: f"{model}{failures(model)}"),
        *[constants(result.best, result.unused_params)] * bool(result.best.constants or result.unused_params),
    ]
    closing = [*remarks(result), "Chosen by description length (bits):"]
    return [*tables, *map(Paragraph, closing), Paragraph(str(result), strong=True)]
