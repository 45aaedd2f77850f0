"""Kernels as a `Family`. The compiled parts are imported on first use, so that opening a result is quick."""

from __future__ import annotations

from typing import Any

from udsr_dsl.data.table import read_table
from udsr_dsl.family.protocol import Columns
from udsr_dsl.family.request import Request
from udsr_dsl.kernels.inspection import explain as explain
from udsr_dsl.kernels.inspection import restate as restate
from udsr_dsl.kernels.inspection import sample as sample
from udsr_dsl.kernels.plots import sections as sections
from udsr_dsl.kernels.result import KernelResult
from udsr_dsl.kernels.stored import from_record as from_record
from udsr_dsl.kernels.stored import to_record as to_record
from udsr_dsl.kernels.summary import summary as summary
from udsr_dsl.kernels.summary import tables as tables
from udsr_dsl.language.spec import CheckedSpec


def search(spec: CheckedSpec, source: Any, request: Request) -> KernelResult:
    from udsr_dsl.kernels.engine import run

    return run(spec, source, request)


def predictions(result: KernelResult, source: Any) -> Columns:
    return result._forecast(read_table(source))
