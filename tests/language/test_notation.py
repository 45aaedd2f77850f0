"""Lines, names and arithmetic: what a piece of text means."""

import subprocess
import sys

import pytest

from udsr_dsl.errors import SpecError
from udsr_dsl.expression.tree import Number, Symbol, call, evaluate, write_out
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.spec import bind, read_spec

DECLARATIONS = """
data { target y; input x, lambda }
const g = 2 * half
const half = 0.5
feature z = x + g
def twice(u) = 2 * u
"""


def bound(text):
    return bind(read_spec(text), None)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3", 7),
        ("(1 + 2) * 3", 9),
        ("8 - 4 - 2", 2),
        ("8 / 4 / 2", 1),
        ("2^3^2", 512),
        ("2**3**2", 512),
        ("-x^2", -4),
        ("-2^2", -4),
        ("(-2)^2", 4),
        ("x^-2", 0.25),
        ("2^-x^2", 1 / 16),
        ("3 * -x", -6),
        ("- -x", 2),
        ("+x", 2),
        ("1.5e2 + .5 + 1E-1", 150.6),
        ("cos(pi)", -1),
        ("Abs(-x) + cube(x)", 10),
        ("twice(z) * g", 6),
        ("y = x", 2),
        ("target = x", 2),
        ("lambda + lambda_", 10),
        ("x +\n 1  # one more", 3),
    ],
)
def test_formulas_have_their_usual_value(text, value):
    spec = bound(DECLARATIONS)
    formula = write_out(read_formula(text, spec), spec.definitions)
    assert evaluate(formula, {"x": 2.0, "lambda": 5.0}) == pytest.approx(value)


def test_a_formula_keeps_names_and_fitted_tokens():
    formula = read_formula("twice(z) * CONST + LINEAR^-1", bound(DECLARATIONS))
    product = call("*", call("twice", Symbol("z")), Symbol("CONST"))
    assert formula == call("+", product, call("^", Symbol("LINEAR"), Number(-1)))


@pytest.mark.parametrize(
    ("text", "culprit", "words"),
    [
        ("sinn(x)", "sinn", "did you mean `sin`"),
        ("x + w", "w", "unknown name"),
        ("twice(x, x)", "twice", "takes 1 argument, not 2"),
        ("x + y", "y", "is the target"),
        ("x = 2 * x", "x", "is not the target"),
        ("LINEAR(x)", "LINEAR", "not a function"),
        ("(x", "(", "never closed"),
        ("x; x", ";", "expected an operator"),
    ],
)
def test_faulty_formulas(text, culprit, words):
    with pytest.raises(SpecError) as caught:
        read_formula(text, bound(DECLARATIONS))
    (found,) = caught.value.diagnostics
    assert (found.span.file, found.span.text) == ("<formula>", culprit)
    assert words in str(found)


@pytest.mark.parametrize(
    "text",
    [
        "use udsr\ndata {\n  target y\n  input x\n}\nlibrary {\n  + *\n  sin\n}\nconst c = 1 + 2\n",
        "use udsr\r\ndata { target y\r\ninput x }\r\nlibrary { + * sin }\r\nconst c = 1 + 2",
        "\ufeff# a; {\nuse udsr # b\ndata { target y;; input x; }; library { + *; sin }; const c = 1 + 2;",
        "use udsr; const c = (1 + # c\n\n 2); library\n{ + * sin }; data { input x }; data { target y }",
    ],
)
def test_layout_does_not_matter(text):
    spec = bound(text)
    assert [token.name for token in spec.tokens] == ["+", "*", "sin", "x", "c"]
    assert (spec.equation.target.name, spec.tokens[-1].value) == ("y", 3)


KEYWORDS = """
use data target input ignore const def feature set basis library constraints pipeline stop time length depth
at most least exactly no nested under directly beside exclusive invertible above inverse pairs constant
operands prefer uniform arity by degree terms period monomials in sigma weight group model unit noise param
grammar hole guess require per on as even odd increasing symmetric depends finite constants carry units
E I lambda θ 温度 x̄
"""


@pytest.mark.parametrize("word", KEYWORDS.split())
def test_any_keyword_can_name_a_column(word):
    template = """
        data { target y; input N, w }
        feature f = N^2; set s = N, w
        library { + sin N LINEAR(monomials(N, degree = 1) + [f * N] + fourier(N, period = 2, order = 1)) }
        constraints {
          at least 1 N; exactly 1 N, w; no nested N; no N under sin; no sin under N; no N, w under cos
          no N directly under sin; no N beside N; N only under sin; N, w only under cos; only N under sin
          exclusive N, w; invertible above N; prefer N by 2
        }
    """

    def meaning(name):
        spec = bound(template.replace("LINEAR", "@").replace("N", name).replace("@", "LINEAR"))
        sides = [[v for v in vars(rule).values() if isinstance(v, frozenset)] for rule in spec.rules]
        return [(type(r), [name in side for side in s]) for r, s in zip(spec.rules, sides, strict=True)]

    assert meaning(word) == meaning("plain")


def test_the_language_layer_loads_no_engine():
    code = (
        "import sys, udsr_dsl.language.binding; from udsr_dsl.language.spec import read_spec;"
        "read_spec('data { target y }; param k in 0..1; model y = k * ?f(x); require { y > 0 }');"
        "sys.exit(sorted({'torch', 'numba', 'sympy', 'pandas', 'pint'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
