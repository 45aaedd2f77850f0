"""A result for the terminal and for the report."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from udsr_dsl.dynamics.exports.typeset import typeset
from udsr_dsl.dynamics.result import GIVEN, SHOWN_DIGITS, DynamicsResult, SystemModel
from udsr_dsl.family.document import Block, Listing, Paragraph, Section, Typeset
from udsr_dsl.formulas.results.summary import METHODS, REASONS, chi2_text, fit_cells, fit_headings, numbers

_REASONS = REASONS | {
    "fitted": "the best of many starts",
    "noise": "a system that leaves only noise",
    "exhausted": "a system that no neighbour improves",
}


def _systems(result: DynamicsResult) -> Listing:
    """`#` is the position in the front, which `udsr export --pick` takes."""
    best, ties = result.best, {id(one): one for one in result.near_ties}
    marked = [(">" if one is best else "tie" * bool(ties.pop(id(one), None)), one) for one in result.front]
    marked += [
        *(("tie", one) for one in ties.values()),
        *((f"guess {one.name}", one) for one in result.guesses),
    ]
    rows, strong = list[list[str]](), list[int]()
    for i, (mark, model) in enumerate(marked):
        cells = [mark, str(i) if i < len(result.front) else "", str(model.complexity)]
        cells += [*fit_cells(model), f"{model.bits - best.bits:+.4g}"]
        lines = [f"{left} = {right}" for left, right in model.texts(SHOWN_DIGITS).items()]
        for line in (*lines, *(f"(fails {check.property})" for check in model.checks if not check.holds)):
            strong += [len(rows)] * (model is best)
            rows.append([*cells, line])
            cells = [""] * len(cells)
    return Listing(
        ["", "#", "size", *fit_headings(best), "bits", "equations (numbers rounded)"], rows, strong
    )


def _tables(model: SystemModel) -> list[Listing]:
    listed = {"constant": model.constants, "start": [one for one in model.initial if one.flag != GIVEN]}
    return [numbers(heading, each) for heading, each in listed.items() if each]


def _remarks(result: DynamicsResult) -> Iterator[str]:
    best, cells = result.best, int(np.sum(~result.best._setting.outliers))
    spent = f"{result.evaluations:,} simulations in {result.seconds:.1f} s with seed {result.seed}"
    yield f"{spent}; stopped at {_REASONS[result.stopped]}."
    yield f"The sum of squared errors is {best.sse:.7g}, over {cells:,} measured values."
    renamed = ((x, header) for x, header in result.variables.items() if x != header)
    yield from (f'{x} stands for "{header}".' for x, header in renamed)
    yield from result.notes
    if best.held_out:
        yield f"`held out` is the RMSE on {best.held_out.rows:,} rows that the fit never saw."
    if best.chi2 is not None:
        yield chi2_text(best)
    yield from (f"{check.property}: {METHODS[check.method]}." for check in best.checks)
    yield from (f"?{name} = {text}" for name, text in best.holes.items())


def summary(result: DynamicsResult) -> list[Block]:
    equations = [Paragraph(f"{left} = {right}", strong=True) for left, right in result.best.texts().items()]
    remarks = map(Paragraph, (*_remarks(result), "Chosen by description length (bits):"))
    return [_systems(result), *_tables(result.best), *remarks, *equations]


def sections(result: DynamicsResult) -> list[Section]:
    from udsr_dsl.dynamics.plots import plots

    best = result.best
    texts = (f"{left} = {right}" for left, right in best.texts(SHOWN_DIGITS).items())
    shown = map(Typeset, texts, typeset(best._sheet, in_symbols=True))
    return [
        Section("Equations", [*(Paragraph(one, strong=True) for one in shown), *_tables(best)]),
        Section("Fit", list(plots(best._law, best._setting))),
        Section("Alternatives", [_systems(result)]),
        Section("Notes", list(map(Paragraph, _remarks(result)))),
    ]
