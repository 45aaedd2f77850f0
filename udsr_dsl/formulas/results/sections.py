"""What the report says of a search for formulas."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from udsr_dsl.family.boxes import Box
from udsr_dsl.family.digits import range_text, value_and_error
from udsr_dsl.family.document import Block, Code, Listing, Paragraph, Section, Typeset
from udsr_dsl.family.symbols import typeset_names
from udsr_dsl.formulas.results import summary
from udsr_dsl.formulas.results.evidence import Evidence
from udsr_dsl.formulas.results.exports.typesetting import SNAPPED_DIGITS, Typesetter, measurement
from udsr_dsl.formulas.results.fit_plots import fit_plots, outlier_table
from udsr_dsl.formulas.results.result import Model, Result
from udsr_dsl.formulas.results.search_plots import course_plot, front_plot
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian


def sections(result: Result) -> list[Section]:
    evidence = result._evidence
    assert evidence is not None
    parts = {
        "Formula": _formula(result, evidence),
        "Constants": [*_constants(result), *_snapped(result.best)],
        "Fit": _fit(result, evidence),
        "Held-out error": _held_out(result.best, evidence),
        "Front": _front(result, evidence),
        "Priors": _priors(result.best, evidence),
        "Search": _search(result, evidence),
        "Notes": map(Paragraph, summary.notes(result)),
    }
    return [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]


def _typeset(text: str, box: Box) -> Typeset:
    return Typeset(text, [box])


def _measured(value: float, error: float | None) -> Typeset:
    return _typeset(" ± ".join(value_and_error(value, error)[: 1 + bool(error)]), measurement(value, error))


def _formula(result: Result, evidence: Evidence) -> Iterator[Block]:
    signature, rows = result.best._signature, evidence.rows
    setter = Typesetter(signature, in_symbols=True)
    yield Paragraph(Typeset(str(result), setter.equation()), strong=True)
    columns, table = {**rows.inputs, result.target: rows.observed}, []
    for quantity in (signature.target, *signature.inputs, *signature.params):
        symbol, values = (
            _typeset(quantity.symbol, setter.names[quantity.symbol]),
            columns.get(quantity.symbol),
        )
        span = "" if values is None else range_text(values.min(), values.max())
        what = f"one per {signature.group_header}" if quantity.header is None else quantity.header
        table.append([symbol, what, quantity.unit or "", span])
    extent = "range in the data" if rows.count == len(rows.observed) else "range in the rows plotted"
    yield Listing(["symbol", "column", "unit", extent], table, prose=3)
    if unused := [header for x, header in result.variables.items() if x not in signature.symbols]:
        yield Paragraph(f"The formula does not use: {', '.join(unused)}.")
    yield Paragraph("With every digit, as text:")
    yield Paragraph(Code(result))
    if result.best.holes:
        yield Paragraph("What the search put in the model, in working units:")
        yield Paragraph(Code("\n".join(f"?{name} = {text}" for name, text in result.best.holes.items())))


def _constants(result: Result) -> Iterator[Block]:
    signature = result.best._signature
    names, rows = Typesetter(signature).names | typeset_names(result.unused_params), list[list[str]]()
    for entry in signature.table:
        label = f"[{entry.group}]" * (entry.group is not None)
        value = _measured(entry.value, entry.error)
        unit = entry.unit if entry.unit not in (None, "1") else ""
        rows.append([Typeset(entry.symbol, [names[entry.symbol]], label), value, unit, entry.remark or ""])
    rows += [[_typeset(name, names[name]), "", "", "unused"] for name in result.unused_params]
    if rows:
        yield Listing(["constant", "value", "unit", ""], rows, prose=3)
    if any(entry.error is not None for entry in signature.table):
        source = "the scatter of the residuals" if result.best.chi2 is None else "the stated noise"
        yield Paragraph(
            f"These standard errors follow from {source}, and assume that the formula is the true one. A "
            "param has its name and its declared unit. Other fitted numbers are c1, c2 and so on."
        )


def _snapped(model: Model) -> Iterator[Block]:
    setter, rows = Typesetter(model._signature), list[list[str]]()
    for one in model.snapped:
        part = _typeset(one.part, box) if (box := setter.part(one.part)) else Code(one.part)
        rows.append([one.role, f"{one.value:.{SNAPPED_DIGITS}g}", _measured(one.free_value, one.error), part])
    if rows:
        yield Paragraph("These numbers were snapped to plain values.")
        yield Listing(["snapped", "value", "fitted freely", "in"], rows)


def _rmse(value: float, evidence: Evidence) -> str:
    unit = evidence.legend.units.get(evidence.legend.target, "1")
    return f"{value:.3g}" + f" {unit}" * (unit != "1")


def _fit(result: Result, evidence: Evidence) -> Iterator[Block]:
    best, rows = result.best, evidence.rows
    fitted = rows.count - (best.held_out.rows if best.held_out else 0) - len(result.noise.outliers)
    is_weighted = evidence.noise != Gaussian.name or rows.sigma is not None or rows.weights is not None
    sentences = [
        f"On the {fitted:,} fitted rows, R² is {summary.r2_text(best.r2)} and the RMSE is",
        _rmse(best.rmse, evidence) + ", with rows weighted by their noise" * is_weighted + ".",
        str(result.noise),
    ]
    if best.chi2 is not None:
        sentences.append(summary.chi2_text(best))
    if len(rows.observed) < rows.count:
        sentences.append(
            f"The plots show {len(rows.observed):,} of the {rows.count:,} rows, drawn at random."
        )
    yield Paragraph(" ".join(sentences))
    yield from fit_plots(result)
    yield from outlier_table(result)


def _held_out(model: Model, evidence: Evidence) -> Iterator[Block]:
    if not (held := model.held_out):
        return
    kept = f"“{evidence.holdout or 'holdout'}” kept {held.rows:,} row{'s' * (held.rows != 1)} from the search"
    yield Paragraph(f"{kept}, and from the choice of a formula.")
    if held.rmse is None:
        yield Paragraph("The chosen formula is undefined on some of them.")
        return
    r2 = "undefined" if held.r2 is None else summary.r2_text(held.r2)
    rows = [
        [
            "fitted",
            f"{evidence.rows.count - held.rows:,}",
            summary.r2_text(model.r2),
            _rmse(model.rmse, evidence),
        ],
        ["held out", f"{held.rows:,}", r2, _rmse(held.rmse, evidence)],
    ]
    yield Listing(["", "rows", "R²", "RMSE"], rows)
    if remark := LIKELIHOODS[evidence.noise].held_out_remark:
        yield Paragraph(remark)
    if any(len(values) < len(evidence.rows.labels) for values in model._recipe.groups.values()):
        yield Paragraph(
            "For this error, a group that was held out whole had its own params fitted to its rows, while "
            "every shared number stayed. Those values are not kept, so the plots have no prediction for it."
        )


def _front(result: Result, evidence: Evidence) -> Iterator[Block]:
    def shown(model: Model) -> str:
        return Typeset(str(model), Typesetter(model._signature).terms(), summary.failures(model))

    listing = summary.formulas(result, shown)
    rows = [[row[0].replace(">", "chosen"), *row[1:]] for row in listing.rows]
    yield replace(listing, rows=rows)
    sentences = [
        "The front holds the best formula found at each size. An export can pick one by its #.",
        "The chosen one has the shortest description of itself and its residuals, and bits counts how much "
        "longer another's is.",
        *["The data support a tie almost as well."] * bool(result.near_ties),
        *["A guess comes from the spec."] * bool(result.guesses),
        *["Held out is the RMSE on the rows that the search never saw."] * bool(result.best.held_out),
    ]
    yield Paragraph(" ".join(sentences))
    if len(rows) > 1:
        yield front_plot(result, not LIKELIHOODS[evidence.noise].follows_rmse)


def _priors(model: Model, evidence: Evidence) -> Iterator[Block]:
    rows = [[prior.place, Code(prior.text), prior.verified] for prior in evidence.priors]
    yield Listing(["line", "prior", "how it was verified"], rows, prose=3)
    if model.checks:
        yield Paragraph(
            "A required property is checked on the finished formula, over each input's declared range or "
            "else that of the data. A proof covers every point. A dense sample could miss a narrow violation."
        )
    if model.tokens:
        yield Paragraph(
            "The search found the tokens below, in pre-order, and every rule binds them. A rule that is "
            "checked as printed also binds the text of each formula here, with LINEAR's terms, defs and "
            "features written out; a model's own form and conversions of units are not counted. The other "
            "rules speak of tokens only, and tidying may change a formula's size and spelling."
        )
        yield Paragraph(Code(" ".join(model.tokens)))


def _search(result: Result, evidence: Evidence) -> Iterator[Block]:
    yield Paragraph(summary.effort(result))
    if evidence.course:
        yield course_plot(evidence.course, result.evaluations)
