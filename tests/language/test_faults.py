"""Invalid specs. In each, «» marks what the diagnostic must underline."""

import random
import re

import pytest

from udsr_dsl.errors import SpecError, UdsrError
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.limits import MAX_DECLARATIONS, MAX_DEPTH, MAX_FAULTS, MAX_HOLES
from udsr_dsl.language.spec import bind, read_spec

PRELUDE = """data { target y; input x, speed; ignore n }
library { + sin CONST }; constraints { length 1..9 }; pipeline { dsr }; stop { time 1 s }
"""

INVALID = [
    ("«librery» { + }", "did you mean `library`?"),
    ("«42»", "expected a statement"),
    ("use «udsr»", "must come first"),
    ("data { «inptu» z }", "did you mean `input`?"),
    ("data { input wind «gust» }", "`=`, `in` or the end of the line"),
    ("data { input z = «'»z' }", "double quotes"),
    ('data { input z = «"»z }', "never closed"),
    ("data { input «pi» }", 'input pi_ = "pi"'),
    ("data { input «x» }", "declared twice"),
    ("data { ignore «x» }", "declared twice"),
    ('data { input «z = "x"» }', 'the column "x" is declared twice'),
    ("library «{» +", "never closed"),
    ("«}»", "closes no block"),
    ("const k = «(»1 + 2\nconst j = 1", "never closed"),
    ("const k = 1 +« »\n", "but the line ends"),
    ("const k = 2«pi»", "write `*`"),
    ("const k = 2«.»", "never ends in a dot"),
    ("const k = 2 «$» 3", "found `$`"),
    ("const k = «1e999»", "too large"),
    ("const k = «inf»", "can only end a range"),
    ("const k = «[1]»", "a list cannot stand"),
    ("const «k» = 1 / 0", "not a finite number"),
    ("const «k» = 2 * x", "depends on the input `x`"),
    ("const «sin» = 1", "reserved"),
    ("const «x» = 1", "declared twice"),
    ("const «a» = b; const b = a; feature z = a * x", "a uses b uses a"),
    ("feature z = «sped» * 2; def f(u) = u * z", "did you mean `speed`?"),
    ("feature z = «y»", "is the target"),
    ("feature z = «n»", "an ignored column"),
    ("feature z = «ln»(x)", "did you mean `log`?"),
    ("feature z = «sin»", "give it an argument"),
    ("feature z = «x»(1 + x)", "for a product write `*`"),
    ("feature z = «sin»(x, x)", "takes 1 argument, not 2"),
    ("feature «z» = 2", "depends on no input"),
    ("def «f»(u) = f(u)", "in terms of itself"),
    ("def f(u, «v») = u", "never uses"),
    ("def f(u, «u») = u", "named twice"),
    ("def f(«pi») = pi", "reserved"),
    ("def f(a, b, c, d, «e») = a + b + c + d + e", "at most 4"),
    ("def f(u) = u + «CONST»", "belong in the library"),
    ("set «s» = s", "in terms of itself"),
    ("set s = «sinn»; constraints { no nested s }", "did you mean `sin`?"),
    ("basis b = «x»", "not a basis"),
    ("basis b = «[1] - [x]»", "not a basis"),
    ("basis b = «monomial(x)»", "did you mean `monomials`?"),
    ("basis «b» = b * [x]", "in terms of itself"),
    ("basis b = [«0»]", "cannot be 0"),
    ("basis b = monomials(x, «degre» = 2)", "did you mean `degree`?"),
    ("basis b = monomials(x, degree = «1.5»)", "whole number"),
    ("basis b = monomials(x, «2»)", "not a variable"),
    ("basis b = monomials(«trig», degree = 2)", "not a variable"),
    ("basis b = monomials(x, «powers = 2..1»)", "empty"),
    ("basis b = «fourier(x, order = 2)»", "`period`"),
    ("basis b = fourier(x, period = «0», order = 2)", "above 0"),
    ("basis b = fourier(x, period = «speed», order = 2)", "depends on the input"),
    ("library { +«,» * }", "separated by spaces"),
    ("library { «1/»2 }", "separated by spaces"),
    ("library { «sqr» }", "did you mean `sqrt`?"),
    ("library { «sin(x)» }", "takes no arguments"),
    ("library { LINEAR(«poly») }", "basis poly ="),
    ("library { LINEAR([x], terms = «0») }", "whole number from 1"),
    ("library { LINEAR(«monomials(inputs, sin(x), powers = -50..50)») }", "1,030,301 terms"),
    ("basis b = monomials(x, speed, degree = 30); library { LINEAR(«b * b») }", "246,016 terms"),
    ("library -= { «cos» }", "holds: + sin CONST"),
    ("library -= { «LINEAR» }", "not in the library"),
    ("library -= { «x» }", "at most 0 x"),
    ("constraints { «lenght» 1..5 }", "did you mean `length`?"),
    ("constraints { no «nestd» trig }", "did you mean `nested`?"),
    ("constraints { no sin «undr» cos }", "did you mean `under`?"),
    ("constraints { «maximum 3 CONST» }", "not a rule"),
    ("constraints { length «0»..5 }", "from 1 to 200"),
    ("constraints { length 1..«201» }", "from 1 to 200"),
    ("constraints { depth «5..2» }", "`2..5`"),
    ("constraints { at most «-1» x }", "whole number"),
    ("constraints { at most 1 «LINAER» }", "did you mean `LINEAR`?"),
    ("constraints { «exclusive trig» }", "two or more"),
    ("constraints { exclusive trig, «sin» }", "two sides"),
    ("constraints { prefer sin by «0» }", "above 0"),
    ("constraints -= { «length 1..8» }", "the rules so far are: length 1..9"),
    ("pipeline { «dsrr» }", "did you mean `dsr`?"),
    ("pipeline { dsr«,» gp }", "`;`"),
    ("pipeline { gp; «gp» }", "twice"),
    ("pipeline { gp(«generation» = 3) }", "did you mean `generations`?"),
    ("pipeline { gp(generations = «2.5») }", "whole number"),
    ("pipeline { gp(generations = «many») }", "expected a number"),
    ("pipeline { gp(crossover = «2») }", "from 0 to 1"),
    ("pipeline { gp(«3») }", "no name"),
    ("pipeline { dsr(objective = «riks») }", "did you mean `risk`?"),
    ("pipeline += { pretrained(«beams» = 3) }", "its settings are: path"),
    ("pipeline += { pretrained(path = «weights») }", "double quotes"),
    ('pipeline += { pretrained(path = «""») }', "the name of a file"),
    ("pipeline -= { «dsr»(batch = 5) }", "whole component"),
    ("stop { time 3 «minutes» }", "did you mean `min`?"),
    ("stop { time «3» }", "no unit"),
    ("stop { time «0» s }", "above 0"),
    ("stop { «time» }", "needs a value"),
    ("stop { «evaluation» 5 }", "did you mean `evaluations`?"),
    ("stop { evaluations «1.5» }", "whole number"),
    ("«stop» { }", "no limit"),
    ("«stop» -= { time }", "no limit"),
    ("stop -= { «evaluations» }", "so far are: time 1 s"),
]

INVALID += [
    ("data { sigma s; sigma «t» }", "one sigma"),
    ("data { group g : «m» }", "takes no unit"),
    ("data { input z : «?» }", "only a param"),
    ("data { input z in «5..1» }", "`1..5`"),
    ("data { input z in 0..«x» }", "depends on the input"),
    ("data { sigma s : «m» }", "give the target its unit"),
    ("data { weight w }; feature z = «w»", "never an input"),
    ("data { group «run» }", "param A per group"),
    ("data { input z : «kgg» }", "did you mean `kg`?"),
    ("data { input z : «KG» }", "did you mean `kg`?"),
    ("data { input z : kg/«m3» }", "did you mean `m^3`?"),
    ("data { input z : «Nm» }", "`N*m`"),
    ("data { input z : «mPas» }", "`mPa*s`"),
    ("data { input z : «dBm» }", "logarithmic"),
    ("data { input z : «pH» }", "logarithmic"),
    ("data { input z : «statC» }", "Gaussian"),
    ("data { input z : J/kg «K» }", "`*` for a product"),
    ("data { input z : m«²» }", "`^` for a power"),
    ("data { input z : «m^1/2» }", "m^(1/2)"),
    ("data { input z : m^(«x») }", "power of a unit"),
    ("data { input z : «pc^50» }", "out of range"),
    ("data { input z : «0» }", "above 0"),
    ("data { input z :« »\n}", "expected a unit"),
    ("unit «a» = 2 b; unit b = 3 a; data { input z : a }", "a uses b uses a"),
    ("unit a = m; unit «a» = s", "defined twice"),
    ("unit a = 2 «meeter»; const c = 1 : a; feature z = c * x", "did you mean `meter`?"),
    ("const c = 1 : m; const «d» = 2 * c : s", "is length, not time"),
    ("noise «gausian»", "did you mean `gaussian`?"),
    ("data { sigma s }; noise «poisson»", "`ignore s`"),
    ("param «x»", "declared twice"),
    ("param k = «2» in 0..1", "starts outside its range"),
    ("param k = 1 +- «0»", "above 0"),
    ("param k = 1 «= 2»", "a start twice"),
    ("param k «per group»", "`group run`"),
    ("param k; const c = 2 * «k»", "must be known"),
    ("library { CONST(«range = 1») }", "both ends"),
    ("library { LINEAR([x], range = «1..1») }", "empty"),
    ("library -= { «CONST(range = 0..1)» }", "not in the library"),
    ("model y = «k» * x", "declare `param k`"),
    ("model y = «k» * ?f(x); require { ?f > 0 }; hole f { library { + } }", "declare `param k`"),
    ("model y = x; «model y = speed»", "one model"),
    ("model y = «y» + x", "is the target"),
    ("model «x» = speed", "does not hold the target"),
    ("model «y + log(y)» = x", "once, not 2 times"),
    ("model «sin»(y) = x", "cannot be undone"),
    ("model y = «?f»", "has no arguments"),
    ("model y = «?»(x)", "a hole has a name"),
    ("model y = ?f(«?g»(x))", "a hole cannot stand"),
    ("model y = ?f(«CONST» * x)", "declare a `param`"),
    ("model y = ?f(x) + «?f»(x, speed)", "takes 1 argument, not 2"),
    ("model y = ?f(x, «x»)", "given twice"),
    ("model y = ?f(x, «2»)", "only a number"),
    ("model y = «CONST(range = 0..1)» * x", "param k in 0..1"),
    ("model y = «?LINEAR1»(x)", "reserved"),
    ("model y = LINEAR(«b»)", "basis b ="),
    ("def f(u) = u * u; «model y = f(CONST + x)»", "repeats a CONST"),
    ("model y = x; library { «sinn» }", "did you mean `sin`?"),
    ("model y = ?f(x) + ?g(log(x)); constraints { no nested «trigg» }", "did you mean `trig`?"),
    ("model y = ?shape(x); hole «shap» { }", "did you mean `?shape`?"),
    ("hole «f» { }", "holes stand in a model"),
    ("model y = ?f(x); hole f { «stop» { time 1 s } }", "holds only"),
    ("model y = ?f(x); hole f { library += { «speed» } }", "sees only its arguments"),
    ("model y = ?f(x); hole f { grammar { S -> x | «speed» } }", "sees only its arguments"),
    ("model y = ?f(x); grammar { «S» -> speed | S + S }", "no formula of only: x"),
    ("feature z = «?f»(x)", "no hole `?f` here"),
    ("guess y = «?f»(x)", "no hole `?f` here"),
    ("guess y = «LINEAR»", "cannot stand in a guess"),
    ("«grammar» { }", "no rules"),
    ("grammar { S -> «Trem» + x; Term -> x }", "did you mean `Term`?"),
    ("grammar { S -> x * T; «T» -> T + x }", "`T` never ends"),
    ("grammar { «S» -> T; T -> S }", "never ends"),
    ("grammar { «x» -> speed }", "cannot name a rule"),
    ("grammar { S -> x | «sin»(S, S) }", "takes 1 argument"),
    ("grammar { S -> x | «S»(x) }", "not a function"),
    ("grammar { S -> «y» }", "is the target"),
    ("grammar { S «=» x }", "expected `->`"),
    ("grammar { S -> x }; grammar -= { S -> «speed» }", "holds: S -> x"),
    ("require { y «increasng» in x }", "did you mean `increasing`?"),
    ("require { y increasing in «sped» }", "did you mean `speed`?"),
    ("require { «y increasing» }", "say which"),
    ("feature z = x^2; require { y convex in «z» }", "not an input"),
    ("require { «x» > 0 }", "belongs in `data`"),
    ("require { «y in 1..0» }", "empty"),
    ("require { «y > inf» }", "empty"),
    ("require { «y symmetric in x» }", "two or more"),
    ("require { y = 0 at x = «inf» }", "as a limit"),
    ("require { y = 0 at x = 0, «x» = 1 }", "set twice"),
    ("require { y = 0« »\n}", "`at`"),
    ("require { «?f» > 0 }", "no hole"),
    ("require { y > 0 }; require -= { «y >= 0» }", "required so far: y > 0"),
]

WITH_UNITS = "data { target E : J; input m : kg; input v : m/s; input t : s }\n"

CLASHING = [
    ("data { input «h» }", "`input h : 1`"),
    ("data { sigma s : «kg» }", "sigma is mass"),
    ("«model E = m * v»", "the left side is J (mass*length^2/time^2), but the right side is kg*m/s"),
    ("«guess E = CONST * m»", "supply a factor in"),
    ("model E = m * v^2 «+» t", "but s (time) on its right"),
    ("model E = m * v^2 * «exp»(-t)", "needs a pure number, but is given s (time)"),
    ("model E = m * v^2 * t«^»(v / v)", "needs a pure number"),
    ("model «log»(E) = 1", "needs a pure number"),
    ("param k; model E = m * v^2 «-» k", "`param k : ?`"),
    ("param k : ?; model E = k * m «+» k * t", "units clash"),
    ("param k : ?; model E = k * m; «guess E = k * t»", "units clash"),
    ("model E = ?f(m, v) + «?f»(v, v)", "kg (mass) in its first call"),
    ("feature z = m «+» t", "units clash"),
    ("def f(u) = u + m «-» t", "units clash"),
    ("def f(u) = «sin»(u)\nmodel E = m * v^2 * f(t)", "as used here"),
    ("model E = «?f»(v, t)", "`?f` must be J (mass*length^2/time^2), but nothing supplies mass"),
    ("model E = «?f»(v) * ?g(t)", "nothing supplies mass"),
    ("model E = «?f»(m * v, t)", "no product of powers"),
    ("model E = «LINEAR([m, v, m * v])»", "none of its terms"),
    ("require { «E < m» }", "`E` is J"),
    ("require { «E symmetric in m, t» }", "only like quantities"),
    ("const c = 1 : m; param k : s in 0..«c»", "is length, not time"),
]


def diagnostics(text):
    with pytest.raises(SpecError) as caught:
        read_spec(re.sub("[«»]", "", text))
    return caught.value.diagnostics


def marks(text):
    """Line, column and text of each marked stretch."""
    return [
        (number, match.start() + 1 - 2 * count, match[1])
        for number, line in enumerate(text.split("\n"), start=1)
        for count, match in enumerate(re.finditer("«(.*?)»", line))
    ]


def places(found):
    return [(fault.span.line, fault.span.column, fault.span.text) for fault in found]


@pytest.mark.parametrize(
    ("text", "words"),
    [(PRELUDE + text, words) for text, words in INVALID]
    + [(WITH_UNITS + text, words) for text, words in CLASHING]
    + [
        ("data { target y : «m» }", "every input needs one"),
        ("data { target y : «kg»; input d : m; input t : s }", "nothing supplies mass"),
        ("data { target y : degC; input d : K }; noise «poisson»", "needs counts"),
        ("guess «y» = x", "which column to predict"),
        ("use «standrad»", "did you mean `standard`?"),
        ('use «"udsr"»', "without quotes"),
        ("feature z = «sinn»(anything)", "did you mean `sin`?"),
    ],
    ids=lambda value: value.removeprefix(PRELUDE).removeprefix(WITH_UNITS)[:40],
)
def test_one_fault_gives_one_diagnostic_at_its_place(text, words):
    found = diagnostics(text)
    assert places(found) == marks(text)
    assert words in str(found[0])
    assert found[0].hint


def test_faults_of_every_stage_come_together_and_in_order():
    text = """
        data { target y; input x; «sigam» dy }
        feature z = «w» + «v»
        const k = 1 «2»
        «librery» { + }
        constraints { no nested «trigg»; at «mots» 1 x; at most 1 k }
        pipeline «{» dsr
        stop { time 3 «days» }
    """
    assert places(diagnostics(text)) == marks(text)


def test_the_list_of_faults_is_cut_short():
    assert len(diagnostics("1,2,3\n" * 1000)) == MAX_FAULTS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("const k = " + " + ".join(["1"] * (MAX_DEPTH + 1)), "levels deep"),
        ("const k = " + " + ".join(["1"] * 3000), "levels deep"),
        ("const k = " + "sin(" * 3000 + "1" + ")" * 3000, "levels deep"),
        ("const k = " + "-" * 3000 + "pi", "levels deep"),
        ("basis b = " + " * ".join(["[1]"] * 2000), "levels deep"),
        ("const k0 = 1" + "".join(f"; const k{i + 1} = sin(k{i})" for i in range(200)), "levels deep"),
        ("def f0(u) = u * u" + "".join(f"; def f{i + 1}(u) = f{i}(f{i}(u))" for i in range(50)), "tokens"),
        ("".join(f"const k{i} = 1;" for i in range(MAX_DECLARATIONS + 1)), "may declare"),
        ("model y = ?f(x);" + "hole f {" * 3000 + "}" * 3000, "holds only"),
        ("model y = " + " + ".join(f"?f{i}(x)" for i in range(MAX_HOLES + 1)), "may have 32 holes"),
        ("grammar { S -> " + " | ".join(f"sin({i})" for i in range(300)) + " }", "200 nonterminals"),
        ("grammar { S -> " + " | ".join(map(str, range(2001))) + " }", "2,000 productions"),
        ("".join(f"unit u{i} = 1;" for i in range(MAX_DECLARATIONS + 1)), "may define"),
        ("#" * 200_000, "too long"),
        ("data {" * 3000, "never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_oversized_specs_are_refused(text, words):
    assert words in diagnostics(text)[0].message


def test_specs_at_the_limits_are_read():
    read_spec("const k = " + " + ".join(["1"] * MAX_DEPTH))
    read_spec("const k = " + "(" * 3000 + "1" + ")" * 3000)
    chain = "".join(f"; basis b{i} = b{i + 1}" for i in range(MAX_DECLARATIONS - 1))
    read_spec(f"library {{ LINEAR(b0) }}{chain}; basis b{MAX_DECLARATIONS - 1} = [1]")


RICH = """use udsr
data { target y = "Y"; input x, t; ignore n }
const k = 2 * pi; feature z = x / k; def f(u, v) = exp(-u^2) * v; set s = sin, f, -1
basis b = monomials(inputs, degree = 2) * [1, f(x, t)] + fourier(t, period = k, order = 2)
library += { f ^ -1 LINEAR(b + monomials(x, powers = -1..1), terms = 3) }
library -= { cos }
constraints { depth 1..inf; no s directly under *; x only under s; exclusive s, log; prefer + by 2 }
constraints -= { no nested trig }
pipeline += { dsr(objective = pqt, batch = 10) }; pipeline -= { gp }
stop { time 3 s; evaluations 1e3 }
"""

PHYSICAL = """unit lap = 0.4 km
data { target y = "Y" : m/s in 0..inf; input x : lap, t : degC in 0..40; sigma s; group n }
const c = 3 : m; param k = 2 +- 1 : ? in 0..9 per group; param p; def f(u) = u * k; feature z = x / c
noise gaussian; library += { f CONST(range = 0..1) }; constraints { at least 1 x; constants carry units }
model y^2 = k * x^p * ?g(z, t) + LINEAR(fourier(t, period = 2, order = 1), range = 0..inf) + ?h(x)
hole g { library { + * }; grammar { S -> S + T | T; T -> CONST * inputs | trig(z) | LINEAR([z]) } }
guess y = CONST * x
require { 0 < y <= 9; ?g convex in t; y = 0 at x = 0, t = 1; y / x -> finite as x -> -inf; y depends on x }
"""


@pytest.mark.parametrize("whole", [RICH, PHYSICAL], ids=["plain", "physical"])
def test_mangled_specs_fail_only_with_diagnostics(whole):
    generator = random.Random(0)
    pieces = re.findall(r"\w+|\s+|.", whole)
    spares = [*pieces, "0", "1e999", "inf", "CONST", "trig", "y", "**", *"?:|é\x00'#"]
    table = dict.fromkeys(["Y", "x", "t", "n", *["s"] * (whole is PHYSICAL)], True)
    bind(read_spec(whole), table)
    for _ in range(60):
        mangled = list(pieces)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(mangled))
            mangled[at : at + generator.randint(0, 2)] = generator.sample(spares, generator.randint(0, 2))
        text = "".join(mangled).replace("input x, t", generator.choice(["input x, t", ""]))
        try:
            spec = bind(read_spec(text), generator.choice([table, None]))
            read_formula("".join(generator.sample(spares, 4)), spec)
        except UdsrError as error:
            assert error.diagnostics, text
            assert not re.search(r"\$END|__ANON|QUERY|[LR](PAR|BRACE|SQB)", str(error))
