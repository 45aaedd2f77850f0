"""A law, however it is written, comes back in the tokens and the grammar of a hole."""

from functools import cache

import numpy as np
import pytest
from harness import prepared

from udsr_dsl.expression.tree import Apply, Number, Symbol, evaluate, parsed, substitute, walk, write_out
from udsr_dsl.formulas.space.derivation import derivations
from udsr_dsl.language.bound import Kind

ROWS = dict(zip("xzs", np.random.default_rng(0).uniform(0.3, 1.7, (3, 30)) - [[0], [0], [1]], strict=True))
POSITIVE = ("x", "z")


@cache
def space_of(text):
    return prepared("data { target y; input x, z, s }\n" + text)[0]


def grammar(*lines):
    return "grammar {\n" + "\n".join(lines) + "\n}"


def tree_of(space, tokens, numbers):
    tokens, numbers = iter(tokens), iter(numbers)

    def build():
        token = space.spec.tokens[next(tokens)]
        if token.arity:
            return Apply(token.name, tuple(build() for _ in range(token.arity)))
        if token.kind in (Kind.CONST, Kind.KNOWN):
            return Number(next(numbers) if token.kind is Kind.CONST else token.value)
        return Symbol(token.name)

    tree = write_out(build(), space.spec.holes[0].definitions)
    assert next(tokens, None) is next(numbers, None) is None
    return tree


def checked(space, law):
    """Whether there are derivations with the law's values. They must be legal, and the shortest first."""
    found, wanted = list(derivations(space, 0, law, POSITIVE)), evaluate(law, ROWS)
    assert all(space.admits_one(tokens) for tokens, _ in found)
    assert [len(tokens) for tokens, _ in found] == sorted(len(tokens) for tokens, _ in found)
    values = [evaluate(tree_of(space, *one), ROWS) for one in found]
    return bool(found) and all(
        np.allclose(one, wanted, 1e-6, 1e-9 + 1e-6 * np.median(abs(wanted))) for one in values
    )


def names(space, law):
    return [
        " ".join(space.names[t] for t in tokens) for tokens, _ in derivations(space, 0, parsed(law), POSITIVE)
    ]


RATIO = grammar("R -> P / (1 + x * P)", "P -> CONST | CONST + x * P")
DECAYS = grammar("S -> T | T + S", "T -> CONST * exp(CONST * x)")
POWER_LAW = grammar("P -> CONST | P * inputs^CONST")
SITES = grammar("S -> T | S + T", "T -> CONST * x / (CONST + x)")
GENERAL = grammar(
    "E -> E + E | E - E | E * E | E / E | exp(E) | log(E) | sqrt(E) | sin(E) | inputs | CONST",
)

CASES = {
    RATIO: [
        "2*x/(3 + x)",
        "2/(1 + 3/x)",
        "1.5 + 2/(1 + 3*x)",
        "x**3/(2 + x**2)",
        "2*x/(1 + x) + 3*x/(4 + x)",
        "3*x",
    ],
    DECAYS: ["2*exp(-x)", "exp(1 - 2*x) + 4", "3*(1 - exp(-2*x))**2", "exp(x)*(2 + exp(-3*x))", "2**x"],
    POWER_LAW: ["3*x*sqrt(x)/z", "exp(0.3*log(x/z) + 1)", "x", "-2*(x*z)**0.37"],
    SITES: [
        "2*x/(1 + 3*x)",
        "x*(3 + 4*x)/(2 + 5*x + x**2)",
        "3 - 2/(1 + x) - 1/(1 + 4*x)",
        "2 - 2/(1 + 3*x)",
    ],
    GENERAL: [
        "2*x**1.5*z**2/(1 + 3*s**2)",
        "3*x**0.37 - cos(2*s)",
        "tanh(2*s)",
        "x**z",
        "log(3*x/z)*exp(-s**2/2)/sqrt(1 + x)",
        "1 + 2*x + 3*z + 4*x*z - 5*s + 7*exp(-s*x)",
    ],
    grammar("K -> CONST * x^CONST * exp(-CONST / x)"): ["2*exp(-3/x)", "sqrt(x)*exp(2 - 3/x)", "4*x"],
    grammar("K -> exp(CONST + CONST * log(x) + CONST * (1 / z - 1 / 2))"): ["3*x**2*exp(-4/z)", "x"],
    grammar("K -> CONST * exp(CONST * (1 / z - 1 / 2))"): ["3*exp(-4/z)"],
    grammar("K -> CONST * exp(CONST * x / (CONST + x))"): ["3*exp(-4/(1 + 2*x))"],
    grammar("K -> CONST * exp(-(s - CONST)^2 / CONST)"): ["3*exp(2*s - 4*s**2)", "exp(-2*(1 - 3*s)**2)"],
    grammar("H -> CONST / (1 + (CONST / x)^CONST)"): ["2*x**2.3/(4 + x**2.3)", "x/(1 + 2*x)", "3/(2 + x**2)"],
    grammar("H -> CONST * x^CONST / (CONST + x^CONST)"): ["2/(1 + 3*x**-1.7)"],
    grammar("L -> CONST / (1 + exp(CONST * (s - CONST)))"): ["2*exp(s)/(3 + exp(s))", "2 + 2*tanh(3*s - 1)"],
    grammar("L -> CONST + CONST * tanh(CONST * s + CONST)"): ["2/(1 + 3*exp(-s))"],
    grammar("W -> CONST * cos(CONST * s + CONST)"): ["2*sin(3*s)", "sin(2*s) - 3*cos(2*s)"],
    grammar("W -> CONST | W + CONST * trig(CONST * s)") + "\nlibrary { sin cos }": [
        "2*sin(3*s + 1)",
        "sin(s)**2",
    ],
    grammar("P -> CONST | P * (inputs - CONST)"): ["2*x**2 - 6*x + 4", "6 + 2*x + 3*z + x*z", "x*(1 - 2*x)"],
    grammar("P -> CONST + CONST * log(CONST + x)"): ["2*log(1 + 3*x)", "log(2/x)"],
    grammar("P -> CONST * log(x / CONST)"): ["3 - 2*log(x)"],
    grammar("P -> CONST * CONST^x"): ["3*exp(-2*x)"],
    grammar("P -> CONST * x^(CONST + CONST * z)"): ["3*sqrt(x)*exp(2*z*log(x))"],
    grammar("S -> T | T + S", "T -> CONST * (1 - exp(CONST * x))"): ["5 - 2*exp(-x) - 3*exp(-4*x)"],
    grammar("R -> 1 / S", "S -> T | T + S", "T -> CONST | CONST / inputs"): ["2*x*z/(x + 3*z + x*z)"],
    grammar("R -> CONST(range = 0..inf) * x - CONST(range = 0..inf) * z"): ["-2*(z - 3*x)"],
    grammar("S -> CONST * abs(CONST * s + CONST) | cbrt(s) * tan(x)"): [
        "sqrt(3)*abs(1 - s)",
        "cbrt(s)*sin(x)/cos(x)",
    ],
    "library { + * exp log CONST }": ["x/z", "2*sqrt(x) - s**2", "1/(1 + x)"],
    "library { + - * / sqrt 1 }": ["2*x**1.5", "x/2 - 1/z**2"],
    "library { * / sin 2 pi }": ["2*pi*x", "sin(x/2)**2", "x/(4*pi*z)"],
    "library { + - * / sin cos exp log }": [
        "x**4 - x**3 + z**2/2 - z",
        "sin(x**2)*cos(x) - 1",
        "sqrt(x)",
        "2*s",
    ],
    "library { + * / CONST }\nconstraints { at most 1 / }": ["2/x + 3/z"],
    "library { + * / CONST }\nconstraints { no + under *, / }": ["2*x*(1 + 3*z)/s"],
    "library { + * sqrt CONST }\nconstraints { no * under sqrt; no constant operands }": ["sqrt(2*x*z)"],
    "def rate(a, e) = a * exp(-e / x)\n" + grammar("S -> rate(CONST, CONST) * z"): ["z*exp(1 - 2/x)"],
    "def hill(u, k) = u / (u + k)\n" + grammar("S -> CONST * hill(inputs, CONST)"): ["3*z/(1 + 2*z)"],
    "feature q = x * z^2 / 2\n" + grammar("S -> CONST * q + CONST"): ["3*x*z**2 + 1"],
    "const R = 8.3\n" + grammar("S -> CONST * exp(-CONST / (R * x))"): ["3*exp(-2/x)"],
}


@pytest.mark.parametrize(
    ("spec", "law"), [pytest.param(spec, law, id=law) for spec, laws in CASES.items() for law in laws]
)
def test_a_law_is_derived(spec, law):
    assert checked(space_of(spec), parsed(law))


def test_no_term_is_added_where_an_identity_does_without():
    assert names(space_of(SITES), "2 - 2/(1 + 3*x)")[0] == "/ * CONST x + CONST x"


@pytest.mark.parametrize(
    ("spec", "law"),
    [
        (RATIO, "exp(x)"),
        (RATIO, "1/x"),
        (DECAYS, "x*exp(x)"),
        (POWER_LAW, "x + z"),
        (GENERAL, "log(-x)"),
        (GENERAL, "x/0"),
    ],
)
def test_a_law_outside_the_grammar_has_no_derivation(spec, law):
    assert not names(space_of(spec), law)


def test_a_root_is_split_only_over_positive_leaves():
    space = space_of(grammar("S -> sqrt(inputs) * sqrt(inputs) | sqrt(inputs^2)"))
    assert names(space, "sqrt(x*z)") and names(space, "x")
    assert not list(derivations(space, 0, parsed("sqrt(x*z)"), ())) + names(space, "s")


def test_a_number_that_the_grammar_fixes_may_be_a_little_off():
    space = space_of(grammar("S -> x^2 / (CONST + x)"))
    assert names(space, "1.02*x**1.97/(3 + x)") == ["/ ^ x 2 + CONST x"]
    assert not names(space, "2*x**2/(3 + x)")


def test_linear_stands_for_the_terms_of_its_basis():
    space = space_of(grammar("S -> LINEAR([1, x, x^2], terms = 2) / (CONST + z)"))
    ((tokens, numbers),) = derivations(space, 0, parsed("x*(2 + x)/(1 + 4*z)"), POSITIVE)
    assert [space.names[t] for t in tokens] == ["/", "LINEAR", "+", "CONST", "z"] and numbers == (0.25,)
    assert not names(space, "(2 + x)**2/(1 + 4*z)")


def test_a_param_stands_for_a_number_where_no_const_can():
    assert names(space_of("param a, k\n" + grammar("S -> a * exp(-k * x)")), "3*exp(-2*x)") == [
        "* a exp * neg k x"
    ]


def test_each_hole_has_its_own_tokens_and_grammar():
    space = space_of(f"model y = ?f(z) + ?g(x, s)\nhole g {{ {SITES} }}")
    ((tokens, numbers), *_) = derivations(space, 1, parsed("2*x/(1 + 4*x)"), POSITIVE)
    assert set(tokens) <= set(space.holes[1]) and numbers == (0.5, 0.25)


ALTERNATIVES = (
    *("A + B", "A - B", "A * B", "A / B", "CONST * A", "CONST + A", "1 + A", "1 - A", "x * A", "A / z"),
    *(
        "CONST * A + B",
        "A / (CONST + B)",
        "CONST / (1 + A)",
        "A^2",
        "x^CONST",
        "(z / CONST)^CONST",
        "sqrt(A)",
    ),
    *("exp(A)", "exp(-A)", "CONST * exp(CONST * A)", "log(A)", "sin(A)", "cos(CONST * A)", "tanh(A)"),
)
ENDS = ("CONST", "inputs", "x", "CONST * inputs", "CONST + CONST * z")
IDENTITIES = [
    tuple(map(parsed, line.split("=")))
    for line in """
        u + v=v + u; u * v=v * u; u - v=u + -1 * v; u - v=-(v - u); u / v=u * v**-1; u / v=(3 * u) / (3 * v)
        u * (v + w)=u * v + u * w; (u + v) / w=u / w + v / w; u / v + w=(u + v * w) / v; u * (v * w)=u * v * w
        u / (v + w)=(u / v) / (1 + w / v); u + v=u * (1 + v / u); u**2=u * u
        sqrt(u)=u**0.5; x**u=exp(u * log(x))
        exp(u + v)=exp(u) * exp(v); exp(-u)=1 / exp(u); exp(u) * exp(v)=exp(u + v); log(x * u)=log(x) + log(u)
        cos(u)=sin(u + pi / 2); sin(u)=-sin(-u); sin(u)=cos(pi / 2 - u); tanh(u)=2 / (1 + exp(-2 * u)) - 1
    """.replace("\n", ";")
    .replace(" ", "")
    .split(";")
    if line
]


def random_grammar(rng):
    lines = []
    for left in "STU":
        rights = [*rng.choice(ALTERNATIVES, rng.integers(1, 4)), rng.choice(ENDS)]
        rights = [
            right.replace("A", rng.choice([*"STU"])).replace("B", rng.choice([*"STU"])) for right in rights
        ]
        lines.append(f"{left} -> {' | '.join(rights)}")
    return grammar(*lines) + "\nconstraints { length 1..40 }"


def matches(pattern, expr, bound):
    if isinstance(pattern, Symbol) and pattern.name in "uvw":
        return bound.setdefault(pattern.name, expr) == expr
    if isinstance(pattern, Apply) and isinstance(expr, Apply) and pattern.name == expr.name:
        return all(matches(*pair, bound) for pair in zip(pattern.args, expr.args, strict=True))
    return pattern == expr


def rewritten(expr, rng):
    if not isinstance(expr, Apply):
        return expr
    expr = Apply(expr.name, tuple(rewritten(arg, rng) for arg in expr.args))
    options = [substitute(new, bound) for old, new in IDENTITIES if matches(old, expr, bound := {})]
    return options[rng.integers(len(options))] if options and rng.random() < 0.5 else expr


def random_laws(seed, grammars, each):
    """Laws that a grammar derives in up to 17 tokens, and that are tame on the rows, each rewritten."""
    rng = np.random.default_rng(seed)
    for _ in range(grammars):
        space = space_of(text := random_grammar(rng))
        drawn = space.sample(200, rng)
        distinct = {tuple(map(int, drawn.expression(i))) for i in range(drawn.size)}
        short = sorted(tokens for tokens in distinct if 4 < len(tokens) < 18)
        for i in rng.permutation(len(short))[:each]:
            count = sum(space.names[t] == "CONST" for t in short[i])
            tree = tree_of(space, short[i], rng.uniform(0.4, 2.5, count) * rng.choice([1, 1, -1], count))
            law = rewritten(tree, rng)
            if all((abs(evaluate(part, ROWS)) < 1e3).all() for part in (*walk(tree), *walk(law))):
                yield text, space, tree, law


def test_what_a_random_grammar_derives_comes_back():
    back = [bool(checked(space, law)) for _, space, _, law in random_laws(0, 20, 6)]
    assert len(back) > 50 and np.mean(back) > 0.8
