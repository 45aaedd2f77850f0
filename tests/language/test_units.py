"""What a unit means, which units a spec works in, and what it infers."""

import math

import pytest

from udsr_dsl.expression.tree import evaluate
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown
from udsr_dsl.units.system import describe, in_base_units, in_words


def bound(text):
    return bind(read_spec(text), None)


def in_si(unit, prelude=""):
    return bound(f"{prelude}\nlibrary {{ + }}; data {{ target y; input x : {unit} }}").inputs[0].unit


def measured(target, *inputs, rest=""):
    lines = "; ".join(f"input x{i} : {unit}" for i, unit in enumerate(inputs))
    return bound(f"data {{ target y : {target}; {lines} }}; constraints {{ constants carry units }}\n{rest}")


@pytest.mark.parametrize(
    ("unit", "base", "scale"),
    [
        ("1", "1", 1),
        ("km", "m", 1000),
        ("g", "kg", 0.001),
        ("m / s ** 2", "m/s^2", 1),
        ("kg*m^2*s^-2", "kg*m^2/s^2", 1),
        ("J/(mol*K)", "kg*m^2/(s^2*K*mol)", 1),
        ("J/mol/K", "kg*m^2/(s^2*K*mol)", 1),
        ("m^-2*s*V", "kg/(s^2*A)", 1),
        ("(km/h)^-1", "s/m", 3.6),
        ("cm^(1/2)", "m^(1/2)", 0.1),
        ("L^(1/3)", "m", 0.1),
        ("Hz^-0.5", "s^(1/2)", 1),
        ("mg/(100*mL)", "kg/m^3", 0.01),
        ("1e23*m", "m", 1e23),
        ("µm", "m", 1e-6),
        ("in", "m", 0.0254),
        ("deg", "1", math.pi / 180),
        ("°", "1", math.pi / 180),
        ("%", "1", 0.01),
        ("ppb", "1", 1e-9),
        ("dimensionless", "1", 1),
        ("rpm", "1/s", math.pi / 30),
        ("AU", "m", 149597870700),
        ("Msun", "kg", 1.98841e30),
        ("Lsun", "kg*m^2/s^3", 3.828e26),
        ("Torr", "kg/(m*s^2)", 101325 / 760),
        ("mTorr", "kg/(m*s^2)", 101325 / 760000),
        ("G", "kg/(s^2*A)", 1e-4),
        ("uG", "kg/(s^2*A)", 1e-10),
        ("Jy", "kg/s^2", 1e-26),
        ("eV", "kg*m^2/s^2", 1.602176634e-19),
        ("degC/min", "K/s", 1 / 60),
        ("1/degF", "1/K", 1.8),
    ],
)
def test_scales_are_the_nearest_floats(unit, base, scale):
    found = in_si(unit)
    assert (in_base_units(found.dimension), found.offset) == (base, 0)
    assert found.scale == (pytest.approx(scale, rel=1e-15) if unit == "rpm" else scale)


@pytest.mark.parametrize(("unit", "boiling"), [("degC", 100), ("°C", 100), ("degF", 212), ("warmth", 100)])
def test_temperatures_become_absolute(unit, boiling):
    found = in_si(unit, "unit warmth = degC")
    assert found.scale * boiling + found.offset == pytest.approx(373.15, rel=1e-15)


@pytest.mark.parametrize(
    ("lines", "base", "scale"),
    [
        ("unit u = 1.5 km/s", "m/s", 1500),
        ("unit u = 2 * v; unit v = 3 g", "kg", 0.006),
        ("unit u = 1/min", "1/s", 1 / 60),
        ("unit u = 12", "1", 12),
        ("unit u = 2 Msun; unit Msun = 1.989e30 kg", "kg", 3.978e30),
    ],
)
def test_units_of_the_user(lines, base, scale):
    found = in_si("u", lines)
    assert (in_base_units(found.dimension), found.scale) == (base, scale)


@pytest.mark.parametrize(
    ("units", "scales", "system"),
    [
        ("yr AU", [1, 1], "yr AU"),
        ("km^2/s^2 kpc km/s", [1, 1, 1], "km^2/s^2 kpc"),
        ("m/s km h", [1, 1, 3.6], "m/s km"),
        ("m km mm", [1, 1000, 0.001], "m"),
        ("ms deg percent", [1, math.pi / 180, 0.01], "ms"),
        ("percent cm", [0.01, 1], "cm"),
        ("deg/s s", [math.pi / 180, 1], "1/s"),
        ("degC K", [1, 1], "K"),
        ("cm^2 m", [1, 100], "cm^2"),
    ],
)
def test_working_units_spare_the_earliest_columns_a_factor(units, scales, system):
    spec = measured(*units.split())
    assert [column.unit.scale for column in (spec.equation.target, *spec.inputs)] == scales
    assert [unit.text for unit in spec.units.system] == system.split()
    assert all((unit.scale, unit.offset) == (1, 0) for unit in spec.units.system)


def test_an_offset_is_in_working_units():
    assert measured("mK", "degC").inputs[0].unit.offset == 273150


@pytest.mark.parametrize(
    ("units", "wanted", "text"),
    [
        ("J kg m/s m", "J", "J"),
        ("J kg m/s m", "s", "s"),
        ("J kg m/s m", "1", "1"),
        ("J K", "J/K", "J/K"),
        ("kpc s", "m/s^2", "kpc/s^2"),
        ("km^2/s^2 kpc", "m/s", "km/s"),
        ("km^2/s^2 kpc", "m/s^2", "km^2/(s^2*kpc)"),
        ("m s", "m^0.5", "m^(1/2)"),
        ("degC min", "K/s", "K/min"),
        ("degF/h h", "K", "delta_degF"),
        ("km s", "kg/m", "kg/km"),
    ],
)
def test_a_described_unit_reads_back_as_a_working_unit(units, wanted, text):
    dimension = in_si(wanted).dimension
    assert describe(dimension, measured(*units.split()).units) == text
    (param,) = measured(*units.split(), rest=f"param k : {text}").params
    assert (param.unit.dimension, param.unit.scale, param.unit.offset) == (dimension, 1, 0)


def test_units_in_plain_words():
    assert in_words(in_si("N").dimension) == "mass*length/time^2"
    assert [in_si(unit).in_si for unit in ("km", "1/h", "%", "degC")] == [
        "1000 m",
        "0.000277778/s",
        "0.01",
        "K, counted from 273.15 K",
    ]


def test_every_stated_number_is_converted():
    spec = bound("""
        data { target T : degC in 0..inf; input d : m; input h : km in -1..2.5; sigma dT }
        const g = 9.80665 : mm; const twice = 2 * g; const T0 = 25 : degC
        param top = 20 +- 2 : degC in 0..100; param depth = twice : km in 0..1
    """)
    assert (spec.equation.target.range, spec.inputs[1].range) == ((273.15, math.inf), (-1000, 2500))
    assert (
        spec.equation.sigma.unit.scale,
        spec.equation.sigma.unit.offset,
        spec.equation.sigma.unit.text,
    ) == (1, 0, "degC")
    values = {token.name: token.value for token in spec.tokens}
    assert (values["g"], values["twice"], values["T0"]) == (0.00980665, 0.0196133, 298.15)
    assert spec.definitions["g"].body.dimension == Dimension.of({"[length]": 1})
    top, depth = spec.params
    assert (top.start, top.prior, top.range) == (293.15, 2, (273.15, 373.15))
    assert (depth.start, depth.range) == (0.0196133, (0, 1000))


def test_sigma_in_its_own_unit_has_no_offset():
    unit = bound("data { target T : K; input x : K; sigma dT : degF }").equation.sigma.unit
    assert (unit.scale, unit.offset) == (5 / 9, 0)


def test_without_a_unit_on_the_target_nothing_is_checked():
    spec = bound("data { target y; input d : km; input t : h; input n }; param k : ?; model y = d + t^k")
    assert (spec.units, spec.notes, spec.params[0].infer_unit) == (None, (), False)
    assert [column.unit.scale for column in spec.inputs] == [1000, 3600, 1]


MECHANICS = "data { target E : J; input m : kg; input v : m/s; input h : m }; const g = 9.8 : m/s^2\n"


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("", {"?": "J"}),
        ("model E = m * v^2 / 2 + ?U(m, g, h)", {"?U": "J"}),
        ("model E = m * ?f(v) * exp(?g(v))", {"?f": "J/kg", "?g": "1"}),
        ("model E^2 = m^2 * LINEAR([v^4])", {"?LINEAR1": "J^2/kg^2"}),
        ("param k, x0 : ?; model E = k * (h - x0)^2", {"k": "J/m^2", "x0": "m"}),
        ("param A : ?; model E = A * ?f(h)", {"A": "unit(A)", "?f": "J/unit(A)"}),
        ("param A : ?; model E = A * ?f(h); require { ?f < h }", {"A": "J/m", "?f": "m"}),
        ("param top : ?; require { E -> top as v -> inf }", {"top": "J"}),
        ("param K : ?; param n; model E = m * v^2 * (K * h)^n", {"K": "1/m"}),
        ("model E = CONST * ?f(h)\nconstraints { constants carry units }", {"?f": "unit(?f)"}),
    ],
)
def test_inferred_units(text, units):
    spec = bound(MECHANICS + text)
    params = {param.name: param.unit.dimension for param in spec.params}
    equations = Equations(spec.units.relations, lambda name: name.startswith("?"))
    found = {name: params.get(name, equations.resolve(unknown(name))) for name in units}
    assert {name: describe(dimension, spec.units) for name, dimension in found.items()} == units


def test_a_hole_knows_the_dimensions_of_its_arguments():
    (hole,) = bound(MECHANICS + "param R : ?; model E = m * v^2 * ?f(h, R, h / R, v^2 / (g * h))").holes
    length = Dimension.of({"[length]": 1})
    assert hole.arguments == (length, unknown("R"), length - unknown("R"), DIMENSIONLESS)


@pytest.mark.parametrize(
    ("base", "unit", "value"),
    [("b", "mmol/L", 4), ("a", "mol/L", 3), ("(a * b)", "mol*mmol/L^2", 12), ("(b - b0)", "mmol/L", 3)],
)
def test_a_base_is_divided_by_its_declared_unit_under_a_fitted_power(base, unit, value):
    spec = bound(f"""
        data {{ target r : 1/s; input a : mol/L; input b : mmol/L }}
        param k, b0 : ?; param n; model r = k * {base}^n + k * b0 / a * 0
    """)
    working = {"a": 3.0, "b": 0.004, "b0": 0.001, "k": 1.0, "n": 2.0}
    assert evaluate(spec.equation.model, working) == pytest.approx(value**2)
    assert describe(spec.params[0].unit.dimension, spec.units) == "1/s"
    assert f"divided by its unit, {unit}," in spec.notes[0]


@pytest.mark.parametrize(
    "way_out",
    [
        "const c = 1 : kg",
        "param k : ?",
        "constraints { constants carry units }",
        "const c = 1 : J",
        "const c = 1 : kg; library { LINEAR([c * d / d]) }; model y = ?f(d)",
    ],
)
def test_a_source_of_mass_makes_the_target_reachable(way_out):
    assert bound(f"data {{ target y : kg; input d : m; input t : s }}; {way_out}").units


@pytest.mark.parametrize(("unit", "period", "quarter"), [("h", 24, 6 / 24), ("deg", 360, math.pi / 2)])
def test_a_fourier_period_is_in_the_unit_of_its_variable(unit, period, quarter):
    spec = bound(f"""
        data {{ target y : 1; input d : day; input t : {unit} }}
        model y = LINEAR(fourier(t, period = {period}, order = 1) * [sin(d / d)])
    """)
    values = [evaluate(term, {"t": quarter, "d": 1.0}) / math.sin(1) for term in spec.tokens[0].basis]
    assert values == pytest.approx([1, 1, 0])
