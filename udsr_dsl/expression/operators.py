"""The built-in operators. None is protected: outside its domain each gives NaN or an infinity.

To add one, add its record at the end of the table. `records` explains the parts.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from udsr_dsl.expression import special
from udsr_dsl.expression.records import REALS, Extremes, Function, Operator, Spellings, table

# The codes that compiled kernels name.
ADD, SUB, MUL, DIV, POW = range(5)
NEG, INV, SQUARE, CUBE, SQRT, CBRT, EXP, LOG, SIN, COS, TAN, TANH, ASIN, ACOS, ATAN, ABS = range(5, 21)

SLACK = 2.0**-49  # 8 units in the last place; NumPy's elementary functions are good to 4
_POSITIVE, _UNIT, _HALF_TURN = (0, math.inf), (-1, 1), (-math.pi / 2, math.pi / 2)


def _periodic(period: float, trough: float, crest: float, height: float) -> Extremes:
    """For a function that reaches `-height` and `height` at these shares of its period."""
    sides, phases = np.array([[-1.0], [1.0]]), np.array([[trough], [crest]])

    def extremes(ends: np.ndarray) -> np.ndarray:
        turns = ends / period
        low, high = turns + sides * SLACK * (abs(turns) + 1)
        return np.where(np.floor(high - phases) < low - phases, np.nan, sides * height)

    return extremes


def _trough(depth: float) -> Extremes:
    """For a function whose only turning point is its least value, at 0."""
    return lambda ends: np.where((ends[0] < 0) & (ends[1] > 0), [[depth], [np.nan]], np.nan)


# fmt: off
OPERATORS = table(
    Operator(
        "+", ADD, np.add, arity=2, lanes="u + v", alike=True,
        slope="du + dv", inverse=("y - v", "y - u"), unit_powers=(1, 0), zeros=("y",),
    ),
    Operator(
        "-", SUB, np.subtract, arity=2, lanes="u - v", alike=True,
        slope="du - dv", inverse=("y + v", "u - y"), unit_powers=(1, 0), zeros=("y",),
    ),
    Operator(
        "*", MUL, np.multiply, arity=2, lanes="u * v",
        slope="du * v + u * dv", inverse=("y / v", "y / u"), unit_powers=(1, 1), zeros=("u", "v"),
    ),
    Operator(
        "/", DIV, np.divide, arity=2, lanes="u / v", pole="v",
        slope="(du - y * dv) / v", inverse=("y * v", "u / y"), unit_powers=(1, -1), zeros=("u",),
    ),
    Operator(
        "^", POW, np.power, arity=2, lanes="power(u, v)",
        slope="v * u ** (v - 1) * du + y * log(u) * dv", inverse=(), unit_powers=None, zeros=("u",),
    ),
    Operator(
        "neg", NEG, np.negative, lanes="u * -1.0", undoes="neg",
        slope="-du", inverse=("neg(y)",), unit_powers=(1,), zeros=("u",),
    ),
    Operator(
        "inv", INV, np.reciprocal, lanes="1.0 / u", power=-1, pole="u", undoes="inv",
        slope="-(square(y) * du)", inverse=("inv(y)",), unit_powers=(-1,), zeros=(),
    ),
    Operator(
        "square", SQUARE, np.square, lanes="u * u", power=2, undoes="sqrt",
        slope="2 * u * du", inverse=(), unit_powers=(2,), zeros=("u",),
    ),
    Operator(
        "cube", CUBE, lambda u: u * u * u, lanes="u * u * u", power=3, undoes="cbrt",
        slope="3 * square(u) * du", inverse=("cbrt(y)",), unit_powers=(3,), zeros=("u",),
    ),
    Function(
        "sqrt", SQRT, np.sqrt, lanes="sqrt(u)", power=Fraction(1, 2), undoes="square",
        slope="du / (2 * y)", inverse=("square(y)",), unit_powers=(Fraction(1, 2),), zeros=("u",),
        domain=_POSITIVE, image=_POSITIVE, trend=1, parity=0, exact={0: 0, 1: 1},
        expansion="u ** 0.5", singular=True, modulus=np.sqrt,
        spellings=Spellings("sqrt(u)", "np.sqrt(u)", "torch.sqrt(u)", "sqrt(u)", "sqrt"),
    ),
    Function(
        "cbrt", CBRT, np.cbrt, lanes="cbrt(u)", undoes="cube",
        slope="du / (3 * square(y))", inverse=("cube(y)",), unit_powers=(Fraction(1, 3),), zeros=("u",),
        domain=REALS, image=REALS, trend=1, parity=-1, exact={0: 0, 1: 1},
        expansion="u ** (1 / 3)", singular=True, modulus=lambda e: 2 * np.cbrt(e),
        # SymPy's own `cbrt` is complex for a negative number, and torch has none.
        spellings=Spellings("sign(u)*Abs(u)**(1/3)", "np.cbrt(u)", "_cbrt(u)", "cbrt(u)", "cbrt"),
    ),
    Function(
        "exp", EXP, np.exp, lanes="exp(u)", undoes="log",
        slope="y * du", inverse=("log(y)",), unit_powers=None, zeros=(),
        domain=REALS, image=_POSITIVE, trend=1, parity=0, exact={0: 1},
        expansion="exp(u)",
        spellings=Spellings("exp(u)", "np.exp(u)", "torch.exp(u)", "exp(u)", "exp"),
    ),
    Function(
        "log", LOG, np.log, lanes="log(u)", pole="u", undoes="exp",
        slope="du / u", inverse=("exp(y)",), unit_powers=None, zeros=("u - 1",),
        domain=_POSITIVE, image=REALS, trend=1, parity=0, exact={1: 0},
        expansion="log(u)",
        spellings=Spellings("log(u)", "np.log(u)", "torch.log(u)", "log(u)", "ln"),
    ),
    Function(
        "sin", SIN, np.sin, lanes="any_sin(u)", trigonometric=True, undoes="asin",
        slope="cos(u) * du", inverse=(), unit_powers=None, zeros=("y",), lone_zero=3,
        domain=REALS, image=_UNIT, trend=_periodic(2 * math.pi, 0.75, 0.25, 1), parity=-1, exact={0: 0},
        expansion="O(1)",
        spellings=Spellings("sin(u)", "np.sin(u)", "torch.sin(u)", "sin(u)", "sin"),
    ),
    Function(
        "cos", COS, np.cos, lanes="any_cos(u)", trigonometric=True, undoes="acos",
        slope="-(sin(u) * du)", inverse=(), unit_powers=None, zeros=("y",),
        domain=REALS, image=_UNIT, trend=_periodic(2 * math.pi, 0.5, 0, 1), parity=1, exact={0: 1},
        expansion="O(1)",
        spellings=Spellings("cos(u)", "np.cos(u)", "torch.cos(u)", "cos(u)", "cos"),
    ),
    Function(
        "tan", TAN, np.tan, lanes="any_sin(u) / any_cos(u)", trigonometric=True, pole="cos(u)", undoes="atan",
        slope="(1 + square(y)) * du", inverse=(), unit_powers=None, zeros=("y",),
        domain=REALS, image=REALS, trend=_periodic(math.pi, 0.5, 0.5, math.inf), parity=-1, exact={0: 0},
        expansion="sin(u) / cos(u)", singular=True,
        spellings=Spellings("tan(u)", "np.tan(u)", "torch.tan(u)", "tan(u)", "tan"),
    ),
    Function(
        "tanh", TANH, np.tanh, lanes="tanh(u)", lanes_inverse="log(sqrt((1 + y) / (1 - y)))",
        slope="(1 - square(y)) * du", inverse=("log(2 / (1 - y) - 1) / 2",), unit_powers=None, zeros=("u",),
        domain=REALS, image=_UNIT, trend=1, parity=-1, exact={0: 0},
        expansion="2 / (1 + exp(-2 * u)) - 1",
        spellings=Spellings("tanh(u)", "np.tanh(u)", "torch.tanh(u)", "tanh(u)", "tanh"),
    ),
    Function(
        "asin", ASIN, np.arcsin, lanes="atan(u / sqrt((1.0 - u) * (1.0 + u)))", undoes="sin",
        slope="du / sqrt(1 - square(u))", inverse=("sin(y)",), unit_powers=None, zeros=("u",),
        domain=_UNIT, image=_HALF_TURN, trend=1, parity=-1, exact={0: 0},
        expansion=None, modulus=lambda e: 3 * np.sqrt(e), trigonometric=True,
        spellings=Spellings("asin(u)", "np.arcsin(u)", "torch.asin(u)", "asin(u)", "arcsin"),
    ),
    Function(
        "acos", ACOS, np.arccos, lanes="atan(sqrt((1.0 - u) / (1.0 + u))) * 2.0", undoes="cos",
        slope="-(du / sqrt(1 - square(u)))", inverse=("cos(y)",), unit_powers=None, zeros=("u - 1",),
        domain=_UNIT, image=(0, math.pi), trend=-1, parity=0, exact={1: 0},
        expansion=None, modulus=lambda e: 3 * np.sqrt(e), trigonometric=True,
        spellings=Spellings("acos(u)", "np.arccos(u)", "torch.acos(u)", "acos(u)", "arccos"),
    ),
    Function(
        "atan", ATAN, np.arctan, lanes="atan(u)", trigonometric=True, undoes="tan",
        slope="du / (1 + square(u))", inverse=("tan(y)",), unit_powers=None, zeros=("u",),
        domain=REALS, image=_HALF_TURN, trend=1, parity=-1, exact={0: 0},
        expansion="pi / 2 - atan(inv(u))",
        spellings=Spellings("atan(u)", "np.arctan(u)", "torch.atan(u)", "atan(u)", "arctan"),
    ),
    Function(
        "abs", ABS, np.abs, lanes="fabs(u)", rounds=False,
        slope="u / abs(u) * du", inverse=(), unit_powers=(1,), zeros=("u",),
        domain=REALS, image=_POSITIVE, trend=_trough(0.0), parity=1, exact={0: 0},
        expansion="u", singular=True, modulus=lambda e: e,
        spellings=Spellings("Abs(u)", "np.abs(u)", "torch.abs(u)", "fabs(u)", "abs"),
    ),
    Function(
        "erf", 21, special.named("erf"),
        slope="2 / sqrt(pi) * exp(-square(u)) * du", inverse=(), unit_powers=None, zeros=("u",),
        domain=REALS, image=_UNIT, trend=1, parity=-1, exact={0: 0},
        expansion="1 - exp(-square(u)) / (sqrt(pi) * u) * (1 - 0.5 / u**2 + 0.75 / u**4 + O(1 / u**6))",
        spellings=Spellings("erf(u)", "scipy.special.erf(u)", "torch.erf(u)", "erf(u)", "erf"),
    ),
    Function(
        "cot", 22, lambda u: 1 / np.tan(u), lanes="any_cos(u) / any_sin(u)", trigonometric=True,
        slope="-((1 + square(y)) * du)", inverse=(), unit_powers=None, zeros=("y",), pole="sin(u)",
        domain=REALS, image=REALS, trend=_periodic(math.pi, 0, 0, math.inf), parity=-1, exact={},
        expansion="cos(u) / sin(u)", singular=True,
        spellings=Spellings("cot(u)", "(1 / np.tan(u))", "(1 / torch.tan(u))", "(1 / tan(u))", "cot"),
    ),
    Function(
        "erfc", 23, special.named("erfc"),
        slope="-(2 / sqrt(pi) * exp(-square(u)) * du)", inverse=(), unit_powers=None, zeros=(),
        domain=REALS, image=(0, 2), trend=-1, parity=0, exact={0: 1},
        expansion="1 - erf(u)", singular=True,
        spellings=Spellings("erfc(u)", "scipy.special.erfc(u)", "torch.erfc(u)", "erfc(u)", "erfc"),
    ),
    Function(
        "sinh", 24, np.sinh,
        slope="cosh(u) * du", inverse=(), unit_powers=None, zeros=("u",),
        domain=REALS, image=REALS, trend=1, parity=-1, exact={0: 0},
        expansion="(exp(u) - exp(-u)) / 2",
        spellings=Spellings("sinh(u)", "np.sinh(u)", "torch.sinh(u)", "sinh(u)", "sinh"),
    ),
    Function(
        "cosh", 25, np.cosh,
        slope="sinh(u) * du", inverse=(), unit_powers=None, zeros=(),
        domain=REALS, image=(1, math.inf), trend=_trough(1.0), parity=1, exact={0: 1},
        expansion="(exp(u) + exp(-u)) / 2",
        spellings=Spellings("cosh(u)", "np.cosh(u)", "torch.cosh(u)", "cosh(u)", "cosh"),
    ),
    Function(
        "log10", 26, np.log10, pole="u", lanes_inverse="exp(y * log(10))",
        slope="du / (u * log(10))", inverse=("10 ** y",), unit_powers=None, zeros=("u - 1",),
        domain=_POSITIVE, image=REALS, trend=1, parity=0, exact={1: 0, 10: 1, 100: 2, 1000: 3},
        expansion="log(u) / log(10)", singular=True,
        spellings=Spellings("log(u, 10)", "np.log10(u)", "torch.log10(u)", "log10(u)", "log_10"),
    ),
    Function(
        "gamma", 27, special.named("gamma"), pole="sin(pi * min(u, 0.5))",
        slope=f"y * ({special.DIGAMMA}) * du", inverse=(), unit_powers=None, zeros=(),
        domain=REALS, image=REALS, trend=special.gamma_extremes, parity=0, exact={1: 1, 2: 1},
        expansion="sqrt(2 * pi / u) * exp(u * log(u) - u) * (1 + 1 / (12 * u) + O(1 / u**2))",
        near_zero=f"1 / u - {np.euler_gamma} + {np.euler_gamma**2 / 2 + math.pi**2 / 12} * u + O(u**2)",
        spellings=Spellings("gamma(u)", "scipy.special.gamma(u)", "_gamma(u)", "tgamma(u)", "Γ"),
    ),
    Function(
        "j0", 28, special.named("j0"), modulus=lambda e: e,
        slope="-(j1(u) * du)", inverse=(), unit_powers=None, zeros=("y",),
        domain=REALS, image=_UNIT, trend=special.bessel_extremes(0), parity=1, exact={0: 1},
        expansion="O(u ** -0.5)", near_zero="1 - u**2 / 4 + u**4 / 64 + O(u**6)",
        spellings=Spellings("besselj(0, u)", "scipy.special.j0(u)", "_bessel(0, u)", "j0(u)", "J_0"),
    ),
    Function(
        "j1", 29, special.named("j1"), modulus=lambda e: e, lone_zero=3.8,
        slope="(j0(u) - y / u) * du", inverse=(), unit_powers=None, zeros=("y",),
        domain=REALS, image=_UNIT, trend=special.bessel_extremes(1), parity=-1, exact={0: 0},
        expansion="O(u ** -0.5)", near_zero="u / 2 - u**3 / 16 + u**5 / 384 + O(u**7)",
        spellings=Spellings("besselj(1, u)", "scipy.special.j1(u)", "_bessel(1, u)", "j1(u)", "J_1"),
    ),
    Function(
        "sign", 30, np.sign, lanes="where(u < 0.0, -1.0, where(u > 0.0, 1.0, fabs(u)))", rounds=False,
        slope="0 * du", inverse=(), unit_powers=(0,), zeros=("u",),
        domain=REALS, image=_UNIT, trend=1, parity=-1, exact={0: 0},
        expansion=None, jumps=True,
        spellings=Spellings("sign(u)", "np.sign(u)", "_sign(u)", "sign(u)", "sign"),
    ),
    Function(
        "step", 31, lambda u: np.heaviside(u, 1.0), lanes="where(u < 0.0, 0.0, where(u == u, 1.0, u))",
        slope="0 * du", inverse=(), unit_powers=(0,), zeros=("y",),
        domain=REALS, image=(0, 1), trend=1, parity=0, exact={0: 1},
        expansion=None, jumps=True, rounds=False,
        spellings=Spellings("Heaviside(u, 1)", "np.heaviside(u, 1.0)", "_step(u)", "step(u)", "step"),
    ),
    Function(
        "min", 32, np.minimum, arity=2, lanes="where(u < v, u, where(u == u, v, u))", alike=True,
        slope="step(v - u) * du + (1 - step(v - u)) * dv", inverse=(), unit_powers=(1, 0), zeros=("y",),
        domain=REALS, image=REALS, trend=1, parity=0, exact={}, expansion=None, rounds=False,
        spellings=Spellings("Min(u, v)", "np.minimum(u, v)", "torch.minimum(u, v)", "minimum(u, v)", "min"),
    ),
    Function(
        "max", 33, np.maximum, arity=2, lanes="where(u > v, u, where(u == u, v, u))", alike=True,
        slope="step(u - v) * du + (1 - step(u - v)) * dv", inverse=(), unit_powers=(1, 0), zeros=("y",),
        domain=REALS, image=REALS, trend=1, parity=0, exact={}, expansion=None, rounds=False,
        spellings=Spellings("Max(u, v)", "np.maximum(u, v)", "torch.maximum(u, v)", "maximum(u, v)", "max"),
    ),
)
# fmt: on

FUNCTIONS = {name: record for name, record in OPERATORS.items() if isinstance(record, Function)}
TRIG = frozenset(name for name, record in FUNCTIONS.items() if record.trigonometric)
JUMPS = frozenset(name for name, record in FUNCTIONS.items() if record.jumps)
CHOICES = frozenset(name for name, record in FUNCTIONS.items() if record.arity == 2)
# The operator that each power can be written as.
NAMED_POWERS = {float(record.power): name for name, record in OPERATORS.items() if record.power}
