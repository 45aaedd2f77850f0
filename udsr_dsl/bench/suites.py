"""The problems that `--problems` and `--only` name."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from udsr_dsl.bench import laws, nguyen, pmlb, srsd
from udsr_dsl.bench.problem import Problem
from udsr_dsl.errors import DataError, Diagnostic, fault

_LAYOUTS = (
    "give a file of laws, a folder of SRSD's, or one in PMLB's layout, where each problem is a subfolder "
    "`name` that holds `name.tsv.gz`, with a column `target`"
)


def read_suite(path: Path | None, only: str, warn: Callable[[str], None]) -> list[Problem]:
    try:
        is_wanted = re.compile(only).search
    except re.error as error:
        raise fault("bad-option", f"`--only` takes a regular expression: {error}") from None
    if path is None:
        problems = [problem for problem in nguyen.nguyen_problems() if is_wanted(problem.name)]
    elif path.is_file():
        problems = laws.read_laws(path, is_wanted)
    elif (path / srsd.INDEX).is_file():
        problems = srsd.read_problems(path, is_wanted)
    else:
        problems = pmlb.read_problems(path, is_wanted, warn)
    if problems:
        return problems
    message = f"{path or 'the built-in suite'} holds no regression problem"
    if only:
        raise DataError(Diagnostic("no-problems", f"{message} whose name matches {only!r}"))
    raise DataError(Diagnostic("no-problems", message, hint=_LAYOUTS))
