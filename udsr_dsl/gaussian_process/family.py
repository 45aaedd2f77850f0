"""Kernels as a `Family`. The compiled parts are imported on first use, so that opening a result is quick."""

from __future__ import annotations

from typing import Any

from udsr_dsl.data.table import read_table
from udsr_dsl.family import Columns
from udsr_dsl.gaussian_process.inspection import explain as explain
from udsr_dsl.gaussian_process.inspection import restate as restate
from udsr_dsl.gaussian_process.inspection import sample as sample
from udsr_dsl.gaussian_process.plots import sections as sections
from udsr_dsl.gaussian_process.result import KernelResult
from udsr_dsl.gaussian_process.stored import from_record as from_record
from udsr_dsl.gaussian_process.stored import to_record as to_record
from udsr_dsl.gaussian_process.summary import summary as summary
from udsr_dsl.gaussian_process.summary import tables as tables
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.runs.request import Request


def search(spec: CheckedSpec, source: Any, request: Request) -> KernelResult:
    from udsr_dsl.gaussian_process.engine import run

    return run(spec, source, request)


def predictions(result: KernelResult, source: Any) -> Columns:
    return result._forecast(read_table(source))
