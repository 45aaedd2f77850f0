"""A first spec for a table: one that runs as it stands, with what is only guessed left in comments."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.complete import FEWEST_ROWS, complete_rows
from udsr_dsl.data.dataset import read_dataset
from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.binding.columns import quoted_header
from udsr_dsl.language.binding.header_units import split_header
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.checking.columns import distinct_names, identifier, names_in
from udsr_dsl.language.checking.scope import RESERVED
from udsr_dsl.language.spec import bind, read_spec

_MOST_INPUTS = 50  # so that the spec can be read through
_MOST_SPARE = 20  # columns that are listed as not in use, so that the spec fits a screen
_SIGMA_SHARE = 1 / 4  # a column `dT` that is a larger share of `T` is more likely a difference
_LABELS = "labels"
_ERROR = r"(?:sig(?:ma)?|σ|err(?:or)?|unc(?:ert(?:ainty)?)?|sd|se|sem|std(?:ev|err)?)"
_SIGMA = re.compile(rf"(?i){_ERROR}|±|(?:{_ERROR}[\s_.(]|σ|±|[eu]_).+|.+[\s_.]{_ERROR}|.err")
_ROW_NUMBER = re.compile(r"(?i)id|index|idx|row|no\.|nr\.?|unnamed: 0|")
_TARGETS = ("target", "y", "response", "output")
_PRIORS = """
# What you know makes the search shorter and the answer better. Some lines to start from:
# library {{ + - * / sqrt exp CONST }}
# constraints {{ length 1..15 }}
# model {y} = {x} * ?f({inputs})
# require {{ {y} increasing in {x} }}

# stop {{ time 60 s }}
"""


@dataclass(frozen=True)
class _Column:
    """`quantity` is the header without its unit. `obstacle` says why the column cannot be used as it is."""

    header: str
    quantity: str
    name: str
    unit: str | None
    question: str | None
    obstacle: str | None

    def line(self, role: str, with_unit: bool = True) -> str:
        header = "" if self.header == self.name else f" = {quoted_header(_one_line(self.header))}"
        return f"{role:6} {self.name}{header}" + (f" : {self.unit}" if self.unit and with_unit else "")


def starter_spec(table: Table, ask: Callable[[str], None]) -> str:
    """`ask` gets each question about a unit, which also stands in the spec."""
    columns = _columns(table)
    usable = [column for column in columns if not column.obstacle]
    sigmas = [column for column in usable if _is_sigma(table, column, usable)]
    row_numbers = [column for column in usable if _ROW_NUMBER.fullmatch(column.quantity)]
    measured = [column for column in usable if column not in sigmas and column not in row_numbers]
    choices = measured if len(measured) > 1 else usable
    target = _target(table, choices, columns)
    inputs = _inputs(table, target, [column for column in choices if column != target])
    unused = (column for column in columns if column != target and column not in inputs)
    spare = [_spare_line(column, column in sigmas, column in row_numbers) for column in unused]
    doubted = (column for column in (target, *inputs) if column.question)
    questions = [f"Which unit has {one.name}? It is left without one: {one.question}." for one in doubted]
    text = "\n".join(_lines(table, target, inputs, spare, questions))
    read_dataset(bind(read_spec(text), table.columns), table)
    for question in questions:
        ask(question)
    return text


def _one_line(text: str) -> str:
    return " ".join(text.split()) if "\n" in text or "\r" in text else text


def _columns(table: Table) -> list[_Column]:
    numeric = table.columns
    split = [split_header(header, table.units.get(header, "")) for header in numeric]
    uses = Counter(heading.quantity for heading in split)
    wishes = [name if uses[name] == 1 else header for header, (name, *_) in zip(numeric, split, strict=True)]
    names = distinct_names(wishes, identifier, RESERVED, names_in(read_spec("use standard").program))
    return [
        _Column(header, quantity, name, unit, question, _obstacle(table, header, numeric))
        for header, (quantity, unit, question), name in zip(numeric, split, names, strict=True)
    ]


def _values(table: Table, column: _Column) -> np.ndarray:
    return complete_rows(table, [column.header]).columns[0]


def _obstacle(table: Table, header: str, headers: Collection[str]) -> str | None:
    if find_header(_one_line(header), headers) != header:
        return "but for a line break, another column has the same header"
    if table.is_date(header):
        return "dates"
    if not table.is_numeric(header):
        return "empty, or more text than numbers" if table.is_doubtful(header) else _LABELS
    try:
        complete_rows(table, [header])
    except DataError as error:
        fault = error.diagnostics[0]
        return f"line {fault.span.line}, {fault.message}" if fault.span else fault.message
    return None


def _is_sigma(table: Table, column: _Column, columns: Sequence[_Column]) -> bool:
    """A name such as `dT` may as well be a difference, so its values must be small beside their partner's."""
    name = column.quantity
    is_named_so = bool(_SIGMA.fullmatch(name))
    if not (is_named_so or name.startswith(("d", "Δ", "δ"))) or _values(table, column).min() <= 0:
        return False
    before = columns[: columns.index(column)][-1:] if len(name) == 2 else []
    partners = [other for other in columns if other.quantity == name[1:]] or before
    size = np.median(_values(table, column))
    return is_named_so or any(size < _SIGMA_SHARE * np.median(abs(_values(table, x))) for x in partners)


def _target(table: Table, choices: Sequence[_Column], columns: Sequence[_Column]) -> _Column:
    """A column that is named like one, or else the last that varies."""
    ranked = sorted(choices, key=lambda column: column.quantity.lower() in _TARGETS)
    for column in reversed(ranked) if len(choices) > 1 else ():
        if np.ptp(_values(table, column)):
            return column
    # A fault in a numeric column says more than the message below.
    complete_rows(table, [column.header for column in columns if table.is_numeric(column.header)])
    message = f"a formula needs two columns of numbers, one of which varies, and {table.name} lacks them"
    unused = "; ".join(f"{one.header!r}: {one.obstacle}" for one in columns[:_MOST_SPARE] if one.obstacle)
    raise DataError(Diagnostic("no-input", message, hint=unused or "add a column, or more rows"))


def _inputs(table: Table, target: _Column, choices: Sequence[_Column]) -> list[_Column]:
    """Less those whose gaps, with the others', would cost half of the target's rows."""
    (values,) = table.select([target.header], missing=True)
    complete = ~np.isnan(values)
    fewest = max(FEWEST_ROWS, complete.sum() / 2) if table.rows >= FEWEST_ROWS else 0
    inputs: list[_Column] = []
    for column in choices[:_MOST_INPUTS]:
        left = complete & ~np.isnan(table.select([column.header], missing=True)[0])
        if left.sum() >= fewest and np.ptp(values[left]):
            inputs.append(column)
            complete = left
    return inputs or [choices[0]]


def _spare_line(column: _Column, is_sigma: bool, is_row_number: bool) -> str:
    if column.obstacle == _LABELS:
        return f"# {column.line('group', False)}  # labels; a `param ... per group` has a value for each"
    if is_sigma:
        return f"# {column.line('sigma')}  # if this is the standard deviation of the target"
    doubt = "perhaps row numbers" if is_row_number else "too many gaps, or too many inputs"
    return f"# {column.line('input')}  # {_one_line(column.obstacle or doubt)}"


def _lines(
    table: Table, target: _Column, inputs: Sequence[_Column], spare: Sequence[str], questions: Sequence[str]
) -> Iterator[str]:
    checked = all(column.unit for column in (target, *inputs))
    yield f"# A starter spec for {_one_line(table.name)}, which has {table.rows:,} rows."
    yield from (f"# {_one_line(note)}" for note in table.notes)
    yield "use standard\n\ndata {"
    yield "  # The target is a guess. To predict another column, swap its role with this one."
    if target.unit and not checked:
        yield "  # Give every input a unit (`: 1` for a pure number), and the target can have its own."
        yield f"  {target.line('target', False)}  # : {target.unit}"
    else:
        yield f"  {target.line('target')}"
    yield from (f"  {column.line('input')}" for column in inputs)
    yield from (f"  # {question}" for question in questions)
    if spare:
        yield "\n  # Not in use:"
        yield from (f"  {line}" for line in spare[:_MOST_SPARE])
    if len(spare) > _MOST_SPARE:
        yield f"  # and {len(spare) - _MOST_SPARE:,} more columns"
    yield "}"
    if checked:
        yield "\n# The units are from the headers: check them. If the law involves nothing but the inputs,"
        yield "# remove the next line. Fitted numbers are then pure, which narrows the search a great deal."
        yield "constraints { constants carry units }"
    names = [column.name for column in inputs]
    yield _PRIORS.format(y=target.name, x=names[0], inputs=", ".join(names[:3]))
