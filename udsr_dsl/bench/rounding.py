"""SRBench's tests of form: numbers rounded to three decimals, and a proof by SymPy."""

from __future__ import annotations

import pickle
import subprocess
import sys
from contextlib import suppress

import sympy as sp

from udsr_dsl.formulas.search.processes import call_elsewhere

_DECIMALS = 3
_PROVING_SECONDS = 10.0  # with the start of a process; SymPy can take hours, and cannot be interrupted


def rounded(expression: sp.Expr) -> sp.Expr:
    numeric = expression.evalf()
    return numeric.xreplace({x: sp.Float(round(float(x), _DECIMALS)) or 0 for x in numeric.atoms(sp.Float)})


def is_proved(found: sp.Expr, truth: sp.Expr) -> bool:
    """Whether SymPy reduces their ratio or their difference to a constant."""
    real = {symbol: sp.Symbol(symbol.name, real=True) for symbol in found.free_symbols | truth.free_symbols}
    found, truth = (sp.sympify(rounded(one.xreplace(real))) for one in (found, truth))
    if found == 0 or (found / truth).is_number or (found - truth).is_number:
        return found != 0
    prover = call_elsewhere(_prove, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with prover, suppress(subprocess.TimeoutExpired):
        try:
            prover.communicate(pickle.dumps((found, truth)), _PROVING_SECONDS)
        finally:
            prover.kill()
    return prover.returncode == 0


def _prove() -> None:
    found, truth = pickle.load(sys.stdin.buffer)
    found = sp.simplify(found, ratio=1)
    if not rounded(found / truth).is_constant():
        sys.exit(not rounded(sp.simplify(rounded(truth - found), ratio=1)).is_constant())
