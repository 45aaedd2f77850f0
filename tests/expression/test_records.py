"""Every part of every operator's record, against SymPy's function of the same name."""

import ctypes
import dataclasses
import math
import operator
import os
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
from scipy.special import psi

from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.operators import CHOICES, FUNCTIONS, JUMPS, OPERATORS
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.records import Operator, table
from udsr_dsl.expression.stored import flattened, rebuilt
from udsr_dsl.expression.symbolic import from_sympy, to_sympy
from udsr_dsl.expression.tree import Number, Symbol, call, evaluate, parsed, substitute
from udsr_dsl.formulas.properties.asymptotics import tendency
from udsr_dsl.formulas.properties.intervals import enclose
from udsr_dsl.formulas.properties.rounding_error import values_and_errors
from udsr_dsl.formulas.results.exports.signature import Quantity, Signature
from udsr_dsl.formulas.results.exports.targets import export
from udsr_dsl.formulas.results.exports.typesetting import Typesetter
from udsr_dsl.numerics.arithmetic import apply, slope, undo
from udsr_dsl.numerics.jit import kernel
from udsr_dsl.numerics.lanes import row_of
from udsr_dsl.runs.report.mathml import mathml
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension

U, V = sp.symbols("u v", real=True)
T = sp.Symbol("t", positive=True)
# Where SymPy has no function of the same name, or means another by it.
MEANINGS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
    "inv": lambda u: 1 / u,
    "square": lambda u: u**2,
    "cube": lambda u: u**3,
    "cbrt": lambda u: sp.Piecewise((sp.cbrt(u), u >= 0), (-sp.cbrt(-u), True)),
    "abs": sp.Abs,
    "log10": lambda u: sp.log(u, 10),
    "j0": lambda u: sp.besselj(0, u),
    "j1": lambda u: sp.besselj(1, u),
    "step": lambda u: sp.Heaviside(u, 1),
    "min": sp.Min,
    "max": sp.Max,
}
POINTS = {
    "u": np.concatenate([np.linspace(-3.9, 4.1, 32), np.linspace(-0.97, 0.99, 16)]),
    "v": np.resize([2, -1.3, 0.7, -3, 3], 48),
}


@pytest.fixture(params=OPERATORS)
def name(request):
    with np.errstate(all="ignore"):
        yield request.param


def operands(name):
    return ["u", "v"][: OPERATORS[name].arity]


def ours(name):
    return call(name, *map(Symbol, operands(name)))


def theirs(name, u=U, v=V):
    return (MEANINGS.get(name) or getattr(sp, name))(*(u, v)[: OPERATORS[name].arity])


@cache
def numeric(expression):
    """By NumPy and SciPy, with NaN outside the domain."""
    smooth = expression.replace(sp.DiracDelta, lambda *_: 0)
    function = sp.lambdify([U, V], smooth, [{"polygamma": lambda _, u: psi(u)}, "scipy", "numpy"])
    return lambda u, v: function(u, v + 0 * u) + 0 * u


def assert_close(found, expected, where=True):
    found, expected = (np.where(where, values, 0) for values in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


@kernel
def _run(code, side, rows):
    a, b, value, width = row_of(rows, 0, 0), row_of(rows, 1, 0), row_of(rows, 2, 0), rows.shape[1]
    undo(code, side, a, b, row_of(rows, 5, 0), row_of(rows, 4, 0), width)
    apply(code, a, b, value, width)
    slope(code, side, a, b, value, row_of(rows, 3, 0), width)


def compiled(name, side, goal=0.0):
    """The value, the slope by one operand, and that operand where the value is `goal`."""
    rows = np.zeros((6, len(POINTS["u"])))
    rows[0], rows[1], rows[5] = POINTS["u"], POINTS[operands(name)[-1]], goal
    _run(OPERATORS[name].code, side, rows)
    return rows[2:5]


def test_value(name):
    expected = numeric(theirs(name))(**POINTS)
    assert np.isfinite(expected).sum() >= 16
    assert_close(evaluate(ours(name), POINTS), expected)
    assert_close(compiled(name, 0)[0], expected)


def test_slope(name):
    for side, by in enumerate(operands(name)):
        expected = numeric(theirs(name).diff((U, V)[side]))(**POINTS)
        smooth = np.isfinite(expected + evaluate(ours(name), POINTS))
        assert smooth.sum() >= 16
        assert_close(evaluate(derivative(ours(name), by), POINTS), expected, smooth)
        assert_close(compiled(name, side)[1], expected, smooth)


def test_inverse(name):
    value = numeric(theirs(name))
    values = value(**POINTS)
    for side, formula in enumerate(OPERATORS[name].inverse):
        wanted = operands(name)[side]
        assert wanted not in re.findall(r"\w+", formula) and re.findall(r"\w+", formula).count("y") == 1
        for found in (evaluate(parsed(formula), POINTS | {"y": values}), compiled(name, side, values)[2]):
            assert_close(found, POINTS[wanted], np.isfinite(values))
        # A value that it never takes has no operand.
        found = compiled(name, side, goals := POINTS["u"][::-1])[2]
        assert_close(value(**POINTS | {wanted: found}), goals, np.isfinite(found))
    if other := OPERATORS[name].undoes:
        assert float(theirs(name, theirs(other, sp.Rational(3, 5)))) == pytest.approx(0.6)


@pytest.mark.parametrize("outward", [True, False])
def test_interval(name, outward):
    """It holds every value and little more, and is defined exactly where there is no gap or pole."""
    starts, widths = POINTS["u"], np.resize([0.01, 0.3, 2, 7, 0.9], 48)
    grid = starts + widths * np.linspace(0, 1, 4001)[:, None]
    boxes = {"u": grid[[0, -1]], "v": np.array([POINTS["v"]] * 2)}
    values = numeric(theirs(name))(grid, np.broadcast_to(POINTS["v"], grid.shape))
    enclosure = enclose(ours(name), boxes, outward=outward)
    slack = 1e-14 * abs(values)
    assert not ((values < enclosure.low - slack) | (values > enclosure.high + slack)).any()
    defined = np.broadcast_to(enclosure.defined, 48) & np.isfinite(enclosure.ends).all(axis=0)
    assert np.isfinite(values[:, defined]).all() and defined.sum() >= 8
    if OPERATORS[name].arity == 1:
        extremes = np.array([values.min(axis=0), values.max(axis=0)])
        np.testing.assert_allclose(enclosure.ends[:, defined], extremes[:, defined], atol=2e-3)
        assert not (abs(values[:, ~defined]).max(axis=0) < 500).any()


def test_rounding_bound(name):
    """Cancellation leaves the operand off by up to 1e-7, and the bound follows that through."""
    blurred = substitute(ours(name), {"u": parsed("u + 1e9 - 1e9")})
    (values, errors), exact = values_and_errors(blurred, POINTS), numeric(theirs(name))(**POINTS)
    known = np.isfinite(exact)
    assert (abs(values - exact) <= errors)[known].all() and np.median(errors[known]) < 1e-3


def test_zeros(name):
    """It changes sign only where one of `zeros` or its pole does, and is 0 wherever one of `zeros` is."""
    record, points = OPERATORS[name], {"u": np.arange(-64, 65) / 16, "v": np.full(129, 3.0)}
    points["y"] = values = numeric(theirs(name))(**points)
    factors = [evaluate(parsed(formula), points) for formula in record.zeros]
    vanishes = np.prod([np.ones(129), *factors], axis=0) == 0
    assert ((values == 0) == vanishes)[np.isfinite(values)].all()
    pole = evaluate(parsed(record.pole or "1"), points)
    sign = np.sign(np.prod([np.ones(129), *factors], axis=0) * pole)
    assert not ((values[1:] * values[:-1] < 0) & (sign[1:] * sign[:-1] > 0)).any() or record.zeros == ("y",)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_exact_values_parity_and_image(name):
    record = FUNCTIONS[name]
    assert {at: theirs(name, sp.Integer(at)) for at in record.exact} == record.exact
    with np.errstate(all="ignore"):
        values, mirrored = (numeric(theirs(name))(sign * POINTS["u"], 0) for sign in (1, -1))
    assert record.parity == next(
        (sign for sign in (1, -1) if np.allclose(mirrored, sign * values, equal_nan=True)), 0
    )
    assert not ((values < record.image[0]) | (values > record.image[1])).any()
    assert (np.isfinite(values) == (np.clip(POINTS["u"], *record.domain) == POINTS["u"])).all()


@pytest.mark.parametrize("exact", [True, False])
def test_limits(name, exact):
    expr = substitute(ours(name), {"v": Number(3)})
    for to, side, path in ((math.inf, -1, T), (-math.inf, 1, -T), (0, 1, 1 / T), (0, -1, -1 / T)):
        found = tendency(expr, "u", to, side, {}, exact)
        is_real = np.isfinite(numeric(theirs(name))(float(path.subs(T, 7)), 3.0))
        outgrows = name == "gamma" and math.isinf(to)  # every order that a series has
        if outgrows or not is_real or isinstance(expected := limit(name, path), sp.AccumBounds):
            assert found is None
        else:
            assert found.value == pytest.approx(float(expected))
    # What is left of it after its value and slope at 1/2 tends to the next term of its series.
    smooth = theirs(name, U, 3)
    smooth = smooth.rewrite(sp.Piecewise) if name in {*CHOICES, *JUMPS} else smooth
    terms = [float(smooth.diff(U, k).subs(U, sp.S.Half)) for k in range(3)]
    rest = substitute(parsed("(y - a - b * (u - 0.5)) / (u - 0.5) ** 2"), {"y": expr})
    found = tendency(rest, "u", 0.5, 1, {"a": terms[0], "b": terms[1]}, exact)
    assert found.value == pytest.approx(terms[2] / 2)


@cache
def limit(name, path):
    if name in CHOICES:
        return theirs(name, sp.limit(path, T, sp.oo), 3)
    return sp.limit(theirs(name, path, 3), T, sp.oo)


@pytest.mark.parametrize("name", [name for name, record in FUNCTIONS.items() if record.near_zero])
def test_the_series_about_zero_errs_by_about_what_it_leaves_out(name):
    def at(left_out):
        return evaluate(parsed(FUNCTIONS[name].near_zero.replace("O(", f"{left_out} * (")), {"u": 0.02})

    assert abs(float(theirs(name, sp.Rational(1, 50))) - at(0)) <= abs(at(1) - at(0))


@pytest.mark.parametrize("name", ["j0", "j1", "gamma"])
def test_special_functions_far_from_zero(name):
    u = np.array([-700.3, -160.5, -31.2, -29.9, -12.4, 14.1, 29.9, 30.1, 150.2, 600.7, 1e5])
    u = u[abs(u) < 170] if name == "gamma" else u
    value, slope = numeric(theirs(name))(u, 0), numeric(theirs(name).diff(U))(u, 0)
    found = [
        exported(signature(name), "torch")["predict"](u),
        evaluate(derivative(ours(name), "u"), {"u": u}),
    ]
    np.testing.assert_allclose(found, [value, slope], rtol=1e-10)
    with np.errstate(all="ignore"):
        for width in (0.2, 5, np.inf):
            values = numeric(theirs(name))(u + np.linspace(0, min(width, 50), 999)[:, None], 0)
            low, high = enclose(ours(name), {"u": np.array([u, u + width])}).ends
            slack = 1e-10 * abs(values)
            assert not ((values < low - slack) | (values > high + slack)).any()


@pytest.mark.parametrize("name", [name for name, record in FUNCTIONS.items() if record.expansion])
def test_the_expansion_errs_by_about_what_it_leaves_out(name):
    def at(left_out):
        return evaluate(parsed(FUNCTIONS[name].expansion.replace("O(", f"{left_out} * (")), {"u": 4.0})

    assert abs(float(theirs(name, sp.Integer(4))) - at(0)) <= 20 * abs(at(1) - at(0)) + 1e-14


def test_units(name):
    """With operands in one unit it has a unit exactly if it is homogeneous, and then to its degree."""
    length, needs = Dimension.of({"length": Fraction(1)}), []
    found = dimension_of(ours(name), lambda _: length, lambda _, a, b: needs.append(a == b))
    value, (u, v) = numeric(theirs(name)), np.array([[0.1, 0.2, 0.45], [0.3, 0.7, 0.2]])
    degrees = np.log2(value(2 * u, 2 * v) / value(u, v))
    if np.ptp(degrees) < 1e-12:
        assert all(needs) and found == length * Fraction(degrees[0]).limit_denominator(12)
    else:
        assert needs and not any(needs) and found == DIMENSIONLESS


def signature(name):
    inputs = tuple(Quantity(symbol, symbol, None) for symbol in operands(name))
    return Signature(ours(name), 5, Quantity("y", "y", None), inputs, (), None, {})


def exported(signature, to):
    exec(export(signature, to, None), module := {})
    return module


@pytest.mark.parametrize("to", ["numpy", "torch"])
def test_export_to_python(name, to):
    value = numeric(theirs(name))
    predict = exported(signature(name), to)["predict"]
    assert_close(np.asarray(predict(*(POINTS[x] for x in operands(name)))), value(**POINTS))
    of_numbers = substitute(ours(name), {"u": Number(0.6), "v": Number(3)})
    predict = exported(dataclasses.replace(signature(name), expr=of_numbers, inputs=()), to)["predict"]
    assert_close(np.asarray(predict()), value(0.6, 3))


def exported_to_c(name, tmp_path):
    if not (compiler := shutil.which("gcc") or shutil.which("cc")):
        pytest.skip("no C compiler is on the path")
    (tmp_path / "f.c").write_text(export(signature(name), "c", None))
    flags = ["-Wall", "-Werror", "-std=c99", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, "f.c", "-o", "f.so", "-lm"], cwd=tmp_path, check=True)
    predict = ctypes.CDLL(str(tmp_path / "f.so")).predict
    predict.restype = ctypes.c_double
    return lambda *columns: [predict(*map(ctypes.c_double, row)) for row in zip(*columns, strict=True)]


def test_export_to_c(name, tmp_path):
    found = exported_to_c(name, tmp_path)(*(POINTS[x] for x in operands(name)))
    assert_close(found, numeric(theirs(name))(**POINTS))


@pytest.mark.parametrize("name", sorted({*JUMPS, *CHOICES}))
def test_a_switch_is_the_same_everywhere_at_its_edge_and_hides_no_nan(name, tmp_path, monkeypatch):
    edges = [np.nan, -np.inf, -1, -0.0, 0, 1e-320, np.inf]
    u, v = (np.resize(x, 64) for x in np.meshgrid(edges, edges))
    columns = [u, v][: OPERATORS[name].arity]
    expected = evaluate(ours(name), {"u": u, "v": v})
    assert (np.isnan(expected) == np.isnan(columns).any(axis=0)).all()
    monkeypatch.setitem(POINTS, "u", u)
    monkeypatch.setitem(POINTS, "v", v)
    ways = [exported(signature(name), to)["predict"] for to in ("numpy", "torch")]
    for way in (*ways, exported_to_c(name, tmp_path), lambda *_: compiled(name, 0)[0]):
        np.testing.assert_array_equal(way(*columns), expected)


def test_text_sympy_and_saved_form(name):
    expr, real = ours(name), {sp.Symbol("u"): U, sp.Symbol("v"): V}
    expected = numeric(theirs(name))(**POINTS)
    for built in (
        sp.sympify(to_text(expr)),
        to_sympy(expr),
        exported(signature(name), "sympy")["expression"],
    ):
        assert_close(numeric(built.subs(real))(**POINTS), expected)
    assert rebuilt(flattened(expr)) == expr
    if name != "cbrt":  # which SymPy holds as three functions
        assert_close(evaluate(from_sympy(to_sympy(expr), lambda x: Symbol(x.name)), POINTS), expected)


def test_typesetting(name):
    """Apart from spacing and brackets, it is SymPy's LaTeX."""

    def bare(latex):
        latex = re.sub(r"\\operatorname\{a(sin|cos|tan)\}", r"\\arc\1", latex.replace(r"\log", r"\ln"))
        return re.sub(r"\\left|\\right|\\mathrm|[\s{}()]", "", latex)

    own = {"cbrt": r"\sqrt[3]{u}", "log10": r"\log_{10}(u)", "step": r"\operatorname{step}(u)"}
    expected = own.get(name) or sp.latex(theirs(name))
    assert bare(export(signature(name), "latex", None).splitlines()[-1]) == f"y={bare(expected)}"
    page = ElementTree.fromstring(
        f"<p>{mathml(Typesetter(signature(name)).terms()).replace('<wbr>', '')}</p>"
    )
    named = re.sub("u|operatorname|Gamma", " ", bare(expected).replace("ln_", "log_"))
    words = set(re.findall("[a-z]{2,}", named))
    assert {*operands(name), *words - {"frac", "sqrt"}} <= set(page.itertext())


PARTS = [
    "slope",
    "inverse",
    "unit_powers",
    "zeros",
    "domain",
    "image",
    "trend",
    "parity",
    "exact",
    "expansion",
]


@pytest.mark.parametrize("part", ["apply", *PARTS, "spellings"])
def test_a_record_that_leaves_out_a_part_is_refused(part):
    parts = {key: value for key, value in vars(FUNCTIONS["tanh"]).items() if key != part}
    with pytest.raises(TypeError, match=part):
        type(FUNCTIONS["tanh"])(**parts)


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("apply", None),
        ("slope", ""),
        ("slope", "1 - square(y)"),
        ("slope", "sech(u) * du"),
        ("inverse", ("atanh(y)",)),
        ("unit_powers", (1, 1)),
        ("trend", None),
        ("expansion", None),
        ("undoes", "atanh"),
        ("spellings", FUNCTIONS["tanh"].spellings._replace(torch="")),
    ],
)
def test_a_table_with_an_unsound_part_is_refused(part, value):
    record = dataclasses.replace(FUNCTIONS["tanh"], name="new", code=len(OPERATORS))
    assert "new" in table(*OPERATORS.values(), record)
    with pytest.raises(ValueError, match=f"`new` lacks a sound {part}"):
        table(*OPERATORS.values(), dataclasses.replace(record, **{part: value}))


def test_only_arithmetic_does_without_the_parts_of_a_function():
    with pytest.raises(ValueError, match="`Function` record"):
        table(*OPERATORS.values(), Operator("new", len(OPERATORS), np.sinh, "du", (), None, ("u",)))


def test_the_released_operators_keep_their_codes():
    released = "+ - * / ^ neg inv square cube sqrt cbrt exp log sin cos tan tanh asin acos atan abs"
    assert [OPERATORS[name].code for name in released.split()] == list(range(21))


DIGESTS = """
import dataclasses, hashlib, importlib, sys
from udsr_dsl.expression.operators import OPERATORS
assert not {"numba", "scipy.special", "sympy"} & set(sys.modules)
from udsr_dsl.numerics import arithmetic, cache
for change in [{}, {"lanes": "atan(u) * 2.0"}, {"slope": "du"}, {"inverse": ("sin(y)",)}][: int(sys.argv[1])]:
    OPERATORS["atan"] = dataclasses.replace(OPERATORS["atan"], **change)
    importlib.reload(arithmetic)
    reached = cache.reachable((arithmetic.apply, arithmetic.slope, arithmetic.undo))
    print(hashlib.sha256(repr([*reached]).encode()).hexdigest())
"""


def test_kernels_are_compiled_again_exactly_when_a_record_changes():
    def digests(count):
        environment = os.environ | {"PYTHONHASHSEED": str(count)}
        return subprocess.check_output([sys.executable, "-c", DIGESTS, str(count)], env=environment).split()

    changed = digests(4)
    assert len(set(changed)) == 4 and digests(1) == changed[:1]
