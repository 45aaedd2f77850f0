"""A result in words and tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from udsr_dsl.data.dates import date_texts
from udsr_dsl.family.document import Block, Listing, Paragraph
from udsr_dsl.family.protocol import Columns
from udsr_dsl.kernels.result import KernelResult
from udsr_dsl.kernels.wording import figures, measure
from udsr_dsl.language.binding.columns import distinct_names

_REASONS = {
    "settled": "a kernel that fresh starts could not improve on",
    "time": "the time limit",
    "evaluations": "the limit on evaluations",
    "interrupted": "an interruption",
}


def front(result: KernelResult) -> Listing:
    entries, held = result.to_dict()["front"], result._data.held is not None
    rows = [
        [
            ">" * (entry is entries[-1]),
            str(entry["complexity"]),
            f"{entry['r2']:.4f}",
            *[f"{entry['held_out_rmse']:.3g}" if "held_out_rmse" in entry else "-"] * held,
            f"{entry['bic'] - entries[-1]['bic']:+.1f}",
            entry["structure"],
        ]
        for entry in entries
    ]
    return Listing(["", "size", "R²", *["held out"] * held, "BIC", "kernel"], rows, [len(rows) - 1])


def components(result: KernelResult) -> Listing:
    rows = [[str(number), figures(c.size), c.sentence] for number, c in enumerate(result.components, 1)]
    return Listing(["", "sd", "component"], rows)


def findings(result: KernelResult) -> Iterator[str]:
    yield from (change["sentence"] for change in result.to_dict()["changes"])
    target = result._data.target
    yield f"The components add to a level of {measure(target, target.standard(result.level))}."
    if (noise := result._noise) is None:
        yield f'The noise of each row is that of the column "{result._data.sigma_header}".'
    elif result.structure != "WN":
        size = f"{figures(noise)} {target.unit}".strip()
        yield f"The remaining noise has a standard deviation of {size}."


def remarks(result: KernelResult) -> Iterator[str]:
    effort = f"{result.evaluations:,} evaluation{'s' * (result.evaluations != 1)} in {result.seconds:.1f} s"
    yield f"{effort} with seed {result.seed}; stopped at {_REASONS[result.stopped]}."
    yield from (
        f'{name} is the column "{header}".' for name, header in result.variables.items() if name != header
    )
    yield from result._data.notes
    yield "R² is that of predicting each row from the others."
    if result._data.held:
        yield f"`held out` is the RMSE on {len(result._data.held.y):,} rows that the search never saw."


def summary(result: KernelResult) -> list[Block]:
    closing = map(Paragraph, [*findings(result), *remarks(result), "Chosen by BIC:"])
    return [front(result), components(result), *closing, Paragraph(str(result), strong=True)]


def tables(result: KernelResult) -> Mapping[str, Columns]:
    """The decomposition on the rows that the search saw."""
    data = result._data
    rows = data.rows.take(np.arange(data.searched))
    if data.searched < data.sample.rows:
        rows = rows.take(np.argsort(rows.x[0], kind="stable"))
    parts, level = result._decompose(data.points(rows.x)), np.full(len(rows.y), result.level)
    own = {"prediction": level + parts.sum(0), "level": level}
    own |= {f"component_{number}": part for number, part in enumerate(parts, 1)}
    axes = [*data.inputs, data.target]
    headers = distinct_names([axis.header for axis in axes], str, own, ())
    given = [date_texts(x) if axis.is_date else x for axis, x in zip(axes, [*rows.x, rows.y], strict=True)]
    return {"components": dict(zip(headers, given, strict=True)) | own}
