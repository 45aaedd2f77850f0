"""Starting a run, and going on with a saved one."""

from __future__ import annotations

import math
import numbers
import os
import secrets
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from udsr_dsl.data.encoded import EncodedPath, encoding_of
from udsr_dsl.errors import DataError, Diagnostic, SpecError, fault
from udsr_dsl.family.abilities import Compares
from udsr_dsl.family.record import reading
from udsr_dsl.family.request import INTERRUPTED, Request
from udsr_dsl.family.result import SearchResult
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.digest import same_statements
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec, read_spec
from udsr_dsl.language.syntax.sources import read_text
from udsr_dsl.runs.families import family_of
from udsr_dsl.runs.folder import SPEC, Folder, alone_in, new_folder, open_folder
from udsr_dsl.runs.manifest import NAME, Manifest

_MOST_JOBS = 256  # each has buffers of its own, so a slip of the keyboard could exhaust memory


def request_for(spec: CheckedSpec, stop: Stop, seed: int | None, jobs: int | None) -> Request:
    """Check the options, and fill in those that were left out."""
    seconds = stop.seconds
    if seconds is not None and not (isinstance(seconds, numbers.Real) and 0 < seconds < math.inf):
        raise fault("bad-option", f"time must be a positive number of seconds, not {seconds!r}")
    if stop.evaluations is not None:
        require_whole("evaluations", stop.evaluations, 1)
    if jobs is not None:
        require_whole("jobs", jobs, 1, _MOST_JOBS)
    given = Stop(seconds and float(seconds), stop.evaluations and int(stop.evaluations))
    limits = merge_stop(spec.program, Faults()) if given == Stop() else given
    return Request(limits, seed_or_new(seed), int(jobs or min(_MOST_JOBS, cores())))


def start(spec: CheckedSpec, source: Any, request: Request, out: Path | None = None) -> SearchResult:
    if source is None:
        raise fault("bad-option", "a search needs data, and None was given")
    if out is None:
        return _search(spec, source, request)
    manifest = Manifest(
        family=spec.program.family,
        release=metadata.version("udsr"),
        spec=os.path.abspath(spec.path) if spec.path else None,
        texts=spec.program.texts,
        data=os.path.abspath(source) if isinstance(source, str | os.PathLike) else None,
        fingerprint=None,
        seed=request.seed,
        jobs=request.jobs,
        time=request.stop.seconds,
        evaluations=request.stop.evaluations,
        encoding=encoding_of(source),
    )
    with new_folder(out, manifest) as folder:
        return _search_in(folder, spec, source, request)


def compare(spec: CheckedSpec, source: Any, request: Request, searches: bool) -> Any:
    if source is None:
        raise fault("bad-option", "a comparison needs data, and None was given")
    if not isinstance(family := family_of(spec), Compares):
        message = f"`compare` does not apply to a spec for {spec.program.family}"
        raise fault("not-applicable", message, hint="it ranks formulas for one target")
    return family.compare(spec, source, request, searches)


def resume(
    path: Path, spec_file: Path | None, data_file: Path | None, encoding: str | None = None, **contact: Any
) -> SearchResult:
    """`contact` holds the fields of a `Request` that a run does not keep. A finished run is left as it is."""
    open_folder(path)
    with alone_in(path):
        folder = open_folder(path)
        if folder.has_result and (result := folder.result()).stopped != INTERRUPTED:
            return result
        manifest, spec = folder.manifest, _saved_spec(folder)
        known = [Path(file) for file in (path / SPEC, manifest.spec) if file and os.path.isfile(file)]
        for file in [spec_file] if spec_file else known:
            _require_unchanged(spec, file, folder)
        source = EncodedPath(data_file or _recorded_data(folder), encoding or manifest.encoding)
        with reading(path / NAME):
            request = request_for(
                spec, Stop(manifest.time, manifest.evaluations), manifest.seed, manifest.jobs
            )
        return _search_in(folder, spec, source, replace(request, **contact))


def _recorded_data(folder: Folder) -> str:
    """A workbook's path may end in `#` and the name of a sheet."""
    path = folder.manifest.data
    if path and (os.path.exists(path) or os.path.isfile(path.rpartition("#")[0])):
        return path
    where = f"are no longer at {path}" if path else "were given in memory"
    message = f"the data of the run in {folder.path} {where}"
    raise DataError(Diagnostic("no-data", message, hint="name a file that holds them, with `--data`"))


def _saved_spec(folder: Folder) -> CheckedSpec:
    manifest = folder.manifest
    with reading(folder.path / NAME):
        return read_spec(manifest.texts[""], Path(manifest.spec) if manifest.spec else None, manifest.texts)


def _require_unchanged(spec: CheckedSpec, file: Path, folder: Folder) -> None:
    """Comments and layout may change. Built-in files are taken as they were, whatever the release."""
    texts, is_copy = spec.program.texts, file.resolve() == (folder.path / SPEC).resolve()
    text, kept = read_text(file), {key: text for key, text in texts.items() if is_copy or key.startswith("<")}
    try:
        if same_statements(spec, read_spec(text, spec.path if is_copy else file, kept)):
            return
    except SpecError:
        pass
    message = f"{file} no longer says what the run in {folder.path} began with"
    hint = f"undo the change, or go on with the saved copy: `--spec {folder.path / SPEC}`"
    if is_copy:
        hint = f"undo the change; {NAME} holds the original text. Another spec needs a new run"
    raise fault("changed-spec", message, hint=hint)


def _search_in(folder: Folder, spec: CheckedSpec, source: Any, request: Request) -> SearchResult:
    """A resumed run that is cut short before it gets as far as it once had leaves the earlier result."""
    folder.say = request.say
    result = _search(spec, source, replace(request, journal=folder))
    if (
        result.stopped == INTERRUPTED
        and folder.has_result
        and (earlier := folder.result()).evaluations > result.evaluations
    ):
        return earlier
    folder.keep(result)
    return result


def _search(spec: CheckedSpec, source: Any, request: Request) -> SearchResult:
    if request.device != "cpu" and spec.program.family != "kernels":
        message = f"`--device` does not apply to {spec.program.family}"
        hint = f"leave it out: {spec.program.family} are searched by compiled code on the processor"
        raise fault("not-applicable", message, hint=hint)
    return family_of(spec).search(spec, source, request)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def seed_or_new(seed: int | None) -> int:
    if seed is None:
        return secrets.randbelow(10**6)
    require_whole("seed", seed, 0)
    return int(seed)


def require_whole(name: str, value: Any, least: int, most: int = 2**64) -> None:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if not (is_number and least <= value <= most and value % 1 == 0):
        wanted = f"from {least} to {most}" if most < 2**64 else f"of at least {least} and at most 2^64"
        raise fault("bad-option", f"{name} must be a whole number {wanted}, not {value!r:.40}")
