"""The work of `udsr bench`: a line on standard error for each run, and a Markdown table of them all."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from udsr_dsl.bench.records import Key, Record, append, open_results
from udsr_dsl.bench.runs import Run, perform
from udsr_dsl.runs.cluster import Cluster

_ACCURATE = 0.999  # SRBench's R² for an accurate answer
_HEADINGS: tuple[str, ...] = ("spec", "components", "noise", "runs", "recovered", "by SymPy", "R² > 0.999")
_HEADINGS += ("median R²", "median size", "median s", "median evaluations")
_TEXT_COLUMNS = 2


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def complete(runs: Sequence[Run], out: Path | None, cluster: Cluster | None) -> dict[Key, Record]:
    """A record for each run: the one in `out`, or else a new one, which is added to it."""
    records = {record.key: record for record in open_results(out)} if out else {}
    wanted = {run.key: run for run in runs}
    missing = [run for key, run in wanted.items() if key not in records]
    if records:
        others = len(records.keys() - wanted.keys())
        unused = f"; {others:,} more, of other specs, limits or data, are not counted" * bool(others)
        say(f"{out} already holds {len(wanted) - len(missing):,} of the {len(wanted):,} runs{unused}")
    for done, record in enumerate(perform(missing, cluster), start=len(wanted) - len(missing) + 1):
        records[record.key] = record
        if out:
            append(record, out)
        say(f"{done:,}/{len(wanted):,} {_line(record)}")
    return records


def _line(record: Record) -> str:
    run = f"{record.problem}, {record.spec} ({record.components}), seed {record.seed}, noise {record.noise:g}"
    if record.expression is None:
        return f"{run}: no formula"
    verdict = {True: "recovered, ", False: "missed, ", None: ""}[record.recovered]
    return f"{run}: {verdict}R² {_r2(record):.6g}, size {record.size}, {record.seconds:.1f} s"


def _r2(record: Record) -> float:
    return -math.inf if record.r2 is None else record.r2


def table(runs: Sequence[Run], records: Mapping[Key, Record]) -> str:
    groups: dict[tuple[str, ...], list[Record]] = {}
    for run in runs:
        labels = run.entrant.name, run.entrant.components, f"{run.conditions.noise:g}"
        groups.setdefault(labels, []).append(records[run.key])
    rows = [_HEADINGS, *((*labels, *_figures(group)) for labels, group in groups.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * (w - 1) + ("-" if i < _TEXT_COLUMNS else ":") for i, w in enumerate(widths)))

    def line(cells: Sequence[str]) -> str:
        padded = (f"{cell:{'<' if i < _TEXT_COLUMNS else '>'}{widths[i]}}" for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, rows))


def _figures(records: Sequence[Record]) -> list[str]:
    def median(values: Sequence[float | None], style: str) -> str:
        known = [value for value in values if value is not None]
        return format(statistics.median(known), style) if known else "-"

    def share(verdicts: Sequence[bool | None]) -> str:
        if not (judged := [verdict for verdict in verdicts if verdict is not None]):
            return "-"
        return f"{statistics.fmean(judged):.1%}" + f" of {len(judged):,}" * (len(judged) < len(records))

    return [
        f"{len(records):,}",
        share([record.recovered for record in records]),
        share([record.proved for record in records]),
        f"{statistics.fmean(_r2(record) > _ACCURATE for record in records):.1%}",
        median([_r2(record) for record in records], ".6g"),
        median([record.size for record in records], "g"),
        median([record.seconds for record in records], ".1f"),
        median([record.evaluations for record in records], ",.0f"),
    ]
