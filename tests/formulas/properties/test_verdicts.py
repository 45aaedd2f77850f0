"""Each row is a formula, a property, the ranges, and the verdict. `holds` is proved or sampled."""

import re
from pathlib import Path

import numpy as np
import pytest
from formulas.properties.written import filling, formula, penalty, requirements

TABLE = """
exp(-0.98*x)                  | y > 0               | x 0..20      | proved
exp(-0.98*x)                  | y > 0               | x 0..inf     | proved
exp(-x^2) + exp(-2*x)         | y > 0               | x -inf..inf  | proved
1e-30*exp(-x)                 | y > 0               | x 0..inf     | proved
2*x/(0.5+x)                   | y >= 0              | x 0..100     | proved
2*x/(0.5+x)                   | y < 2               | x 0..inf     | proved
1 - exp(-x)                   | y in 0..1           | x 0..inf     | proved
1/(1+exp(-3*x))               | y in 0..1           | x -inf..inf  | proved
x - sin(x)                    | y >= 0              | x 0..3       | proved
x - x^2                       | y >= 0              | x 0..1       | proved
x - 0.1                       | y >= 0              | x 0.1..5     | proved
sqrt(1 - x^2)                 | y in 0..1           | x -1..1      | proved
sin(x)                        | y <= x              | x 0..10      | proved
1/(x^2 - 2*x + 1.01)          | y > 0               | x 0..10      | proved
x*log(x)                      | y <= 0              | x 0..1       | proved
tanh(x)                       | y < 1               | x 0..inf     | holds
exp(-1/x)                     | y > 0               | x 0..1       | holds
1/x                           | y > 0               | x 0..1       | holds
1/(1-x)                       | y > 0               | x 0..1       | holds
x/(1-exp(-x))                 | y >= 1              | x 0..5       | holds
x^2/(1-cos(x))                | y > 0               | x 0..3       | holds
x^3/(exp(x)-1)                | y >= 0              | x 0..inf     | holds
exp(x)/(1+exp(x))             | y in 0..1           | x -inf..inf  | holds
x*z/(x+z)                     | y >= 0              | x 0..1, z 0..1 | proved
sin(x)/x                      | y > 0               | x 0..3       | holds
atan(1/x)                     | y < 0               | x -1..0      | holds
x/(1+x)                       | y < 1               | x 0..1e20    | holds
1/(x - 1e9)                   | y > 0               | x 1e9..1000000001 | holds
1/(x - 3e-20)^2               | y > 0               | x 1e-30..1e30 | fails
1/(x - 1000000000.5)^2        | y > 0               | x 1e9..1000000001 | fails
1/(1 - x)^2                   | y > 0               | x 0..1.00000001 | fails
x - 0.1                       | y > 0               | x 0.1..5     | fails
x*z                           | y > 0               | x 0..1, z 1..2 | fails
x/z                           | y > 0               | x 0..1, z 0..2 | fails
x + z                         | y > 0               | x 0..1, z 0..2 | fails
x^-2 + 1/(x - z)^2            | y > 0               | x 0..1, z 0..1 | fails
x                             | y > 0               | x 0..1       | fails
1 - cos(x)                    | y > 0               | x 0..1       | fails
x - x                         | y > 0               | x 0..1       | fails
0                             | y > 0               | x 0..1       | fails
(x-1.2345)^2                  | y > 0               | x 0..3       | fails
1 + sin(x)                    | y > 0               | x 0..7       | fails
1e-30*(exp(-x) - 1e-9)        | y > 0               | x 0..21      | fails
1 - 1e-40*x                   | y > 0               | x 0..inf     | fails
1/(x-1.2345)^2                | y > 0               | x 0..20      | fails
1/(x^2 - 2.5*x + 1.5625)      | y > 0               | x 0..20      | fails
1/(1+sin(x))                  | y > 0               | x 0..7       | fails
1/((x-0.31)^2 + (z-0.77)^2)   | y > 0               | x 0..1, z 0..1 | fails
sqrt((x-1.2345)^2 - 1e-12)    | y >= 0              | x 0..20      | fails
sqrt(x*x - 2.6*x + 1.689999)  | y >= 0              | x 0..20      | fails
1 - 2*exp(-1e10*(x-1.2345)^2) | y > 0               | x 0..20      | fails
tan(x)^2                      | y >= 0              | x 0..2       | fails
sin(x)/x                      | y > 0               | x -1..1      | fails
exp(x)/(1+exp(x))             | y > 0               | x 0..1000    | fails
1/(1+exp(-x))                 | y > 0               | x 0..1000    | proved
asin(x)                       | y >= 0              | x 0..1.0001  | fails
x/z                           | y >= 0              | x 0..1, z 0..0 | fails
3.99 - x - z - u - v          | y > 0               | x 0..1, z 0..1, u 0..1, v 0..1 | fails
exp(-0.98*x)                  | y decreasing in x   | x 0..20      | proved
exp(-0.98*x)                  | y decreasing in x   | x 0..inf     | proved
exp(-0.98*x)                  | y convex in x       | x 0..inf     | proved
2*x/(0.5+x)                   | y increasing in x   | x 0..100     | proved
2.1*x/(0.53+x)                | y increasing in x   | x 0..inf     | proved
2*x/(0.5+x)                   | y concave in x      | x 0..100     | proved
2.1*x/(0.53+x)                | y concave in x      | x 0..inf     | proved
x^2.3/(1.7+x^2.3)             | y increasing in x   | x 0..inf     | proved
x/sqrt(1+x^2)                 | y increasing in x   | x -inf..inf  | proved
exp(x)/(1+exp(x))             | y increasing in x   | x -inf..inf  | proved
1.3*x^0.37                    | y concave in x      | x 0..inf     | proved
sqrt(L/9.8)*(1+theta^2/16)    | y increasing in L   | L 0..5, theta -2..2 | proved
3*exp(-2/x)                   | y increasing in x   | x 0..inf     | proved
x + sin(x)                    | y increasing in x   | x 0..50      | proved
z                             | y decreasing in x   | x 0..1, z 0..1 | proved
-x                            | y increasing in x   | x 2..2       | proved
abs(x-1)                      | y convex in x       | x 0..3       | sampled
cbrt(x)                       | y increasing in x   | x -1..1      | sampled
x*log(x)                      | y convex in x       | x 0..2       | proved
(1-exp(-x))/x                 | y decreasing in x   | x 0..50      | holds
x/sqrt(1-x^2)                 | y increasing in x   | x 0..1       | holds
2.5*x/(1+0.3*x+1e-4*x^2)      | y increasing in x   | x 0..99      | proved
1+0.9*x-0.31*x^2+0.04*x^3     | y increasing in x   | x 0..inf     | proved
4*x/(1+2*x) + 0.3*x/(1+0.1*x) | y concave in x      | x 0..100     | proved
2.5*x/(1+0.3*x+1e-4*x^2)      | y increasing in x   | x 0..100.01  | fails
1/(x-1.2345)                  | y decreasing in x   | x 0..20      | fails
1e-12/(x-1.2345) - x          | y decreasing in x   | x 0..20      | fails
exp(-x) + 1e-9*x              | y decreasing in x   | x 0..21      | fails
1e30*(x + 1.001*sin(x))       | y increasing in x   | x 0..50      | fails
x + 1e-6*sin(2e6*x)           | y increasing in x   | x 1..2       | fails
x*z                           | y increasing in x   | x 0..1, z -0.001..1 | fails
-sqrt(x^2)                    | y convex in x       | x -1..2      | fails
x^2 - 0.001*abs(x-1.2345)     | y convex in x       | x 0..3       | fails
x^3                           | y convex in x       | x -0.001..9  | fails
a*b/(a+b) + cos(a-b)          | y symmetric in a, b | a 1..2, b 3..4 | proved
sqrt((a-b)^2 + 1)*c           | y symmetric in a, b | a 1..2, b 1..2, c 0..1 | proved
a*b + b*c + c*a               | y symmetric in a, b, c | a 1..2, b 1..2, c 0..1 | proved
log(a*b*b) - log(b)           | y symmetric in a, b | a 1..2, b 1..2 | sampled
a*b + c                       | y symmetric in a, b, c | a 1..2, b 1..2, c 0..1 | fails
a + 1.000000001*b             | y symmetric in a, b | a 1..2, b 1..2 | fails
x*sin(x) + exp(x) + exp(-x)   | y even in x         | x 0..3       | proved
tanh(2*x)/(1+x^2)             | y odd in x          | x -inf..inf  | proved
1/x                           | y odd in x          | x 0..3       | proved
sqrt(x)^4                     | y even in x         | x 0..3       | fails
x^3 + 1e-9                    | y odd in x          | x 0..3       | fails
2*x/(0.5+x)                   | y = 0 at x = 0      | x 0..9       | proved
z*(1-exp(-x*z))               | y = 0 at x = 0      | x 1..9, z 1..2 | proved
z*cos(pi*x)                   | y = -z at x = 1     | x 0..9, z 1..2 | proved
x*log(x)                      | y = 0 at x = 0      | x 0..9       | sampled
sin(x)/x                      | y = 1 at x = 0      | x 0..9       | sampled
0.1*x + 0.2                   | y = 0.3 at x = 1    | x 0..9       | sampled
x + 1e-20                     | y = 0 at x = 0      | x 0..9       | fails
x + z - 1                     | y = 0 at x = 0      | x 0..9, z 1..2 | fails
log(x)                        | y = 0 at x = 0      | x 0..9       | fails
10*a + 1e-9*b                 | y depends on a, b   | a 1..2, b 1..2 | proved
1e-30*a*b                     | y depends on a, b   | a 0..inf, b 0..2 | proved
a                             | y depends on a, b   | a 1..2, b 1..2 | fails
a + b - b                     | y depends on b      | a 1..2, b 0..inf | fails
a*b/b                         | y depends on b      | a 1..2, b 0..inf | fails
a + 0*b                       | y depends on b      | a 1..2, b 0..inf | fails
exp(log(b))/b                 | y depends on b      | b 0..inf     | fails
sin(b)^2 + cos(b)^2 - 1       | y depends on b      | b -inf..inf  | fails
(b + 1e9) - 1e9 - b           | y depends on b      | b 0..1       | fails
1/sqrt(x)                     | y -> 0 as x -> inf  | x 1..inf     | proved
1/log(x)                      | y -> 0 as x -> inf  | x 2..inf     | proved
x^9*exp(-0.01*x)              | y -> 0 as x -> inf  | x 0..9       | proved
exp(-x^3)                     | y -> 0 as x -> inf  | x 0..9       | proved
sin(x)/x                      | y -> 0 as x -> inf  | x 1..9       | proved
sqrt(x^2+1) - x               | y -> 0 as x -> inf  | x 0..9       | proved
exp(x)/(1+exp(x))             | y -> 1 as x -> inf  | x 0..9       | proved
exp(x)/(1+exp(x))             | y -> 0 as x -> -inf | x -9..9      | proved
(1+1/x)^x                     | y -> exp(1) as x -> inf | x 1..9   | holds
atan(x) + tanh(x)             | y -> pi/2+1 as x -> inf | x 0..9   | proved
x/(1+1e-9*x)                  | y -> finite as x -> inf | x 0..9   | proved
log(x)                        | y -> inf as x -> inf | x 1..9      | proved
log(log(x))                   | y -> inf as x -> inf | x 2..9      | sampled
exp(exp(x))                   | y -> inf as x -> inf | x 0..2      | sampled
x*(2+sin(x))                  | y -> inf as x -> inf | x 0..9      | holds
1/(1+exp(x^3))                | y -> 0 as x -> inf  | x 0..2       | holds
log(x)                        | y -> -inf as x -> 0 | x 0..9       | proved
(1-exp(-x))/x                 | y -> 1 as x -> 0    | x 0..9       | proved
(1-cos(x))/x^2                | y -> 0.5 as x -> 0  | x -1..1      | proved
exp(-1/x)                     | y -> 0 as x -> 0    | x 0..1       | proved
1/(1-x)                       | y -> inf as x -> 1  | x 0..1       | proved
acos(x)                       | y -> 0 as x -> 1    | x 0..1       | holds
3*p/(1+2*p)                   | y/p -> finite as p -> 0 | p 0..9   | proved
z*x/(z+x)                     | y -> z as x -> inf  | x 0..9, z 1..2 | sampled
exp(-x/z)                     | y -> 0 as x -> inf  | x 0..9, z 0..2 | sampled
exp(-x*z)                     | y -> 0 as x -> inf  | x 0..9, z 0..2 | fails
exp(-1/x)                     | y -> 0 as x -> 0    | x -1..1      | fails
p^0.99                        | y/p -> finite as p -> 0 | p 0..9   | fails
log(x)                        | y -> finite as x -> inf | x 1..9   | fails
log(log(x))                   | y -> finite as x -> inf | x 2..9   | fails
x^0.01                        | y -> finite as x -> inf | x 1..9   | fails
sin(x)                        | y -> finite as x -> inf | x 1..9   | fails
sin(1/x)                      | y -> 0 as x -> 0    | x 0..1       | fails
x*sin(x)                      | y -> inf as x -> inf | x 1..9      | fails
1e-9*x                        | y -> 0 as x -> inf  | x 1..9       | fails
exp(-x) + 0.003               | y -> 0 as x -> inf  | x 0..9       | fails
1/(1+exp(x^3)) + 1e-12        | y -> 0 as x -> inf  | x 0..2       | fails
sqrt(20 - x)*0                | y -> 0 as x -> inf  | x 0..9       | fails
atan(x)                       | y -> inf as x -> inf | x 0..9      | fails
"""
ROWS = [tuple(cell.strip() for cell in line.split("|")) for line in TABLE.strip().splitlines()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("text", "line", "ranges", "expected"), ROWS)
def test_verdict(text, line, ranges, expected):
    required, expr = requirements([line], ranges), formula(text)
    (verdict,), (quick,) = required.verify(filling(expr)), required.verify(filling(expr), prove=False)
    assert verdict.holds == quick.holds == (expected != "fails")
    assert quick.method == "sampled"
    if expected in ("proved", "sampled"):
        assert verdict.method == expected
    if verdict.holds:
        assert (verdict.where, penalty(required, expr)) == ({}, 0)


def test_verdicts_come_in_order_and_say_where():
    required = requirements(["y > 0", "y decreasing in x", "y <= 1"], "x 0..20")
    verdicts = required.verify(filling(formula("exp(-x) - 0.001")))
    assert [verdict.property for verdict in verdicts] == list(required.properties)
    assert [verdict.holds for verdict in verdicts] == [False, True, True]
    assert np.log(1000) < verdicts[0].where["x"] <= 20


@pytest.mark.parametrize("text", ["1/(x-1.2345)", "log(abs(x-1.2345))", "(x-1.2345)^-2"])
def test_a_pole_is_located(text):
    (verdict,) = requirements(["y decreasing in x"], "x 0..inf").verify(filling(formula(text)), prove=False)
    assert verdict.where == {"x": pytest.approx(1.2345)}


def test_many_inputs():
    names = [f"x{i}" for i in range(40)]
    lines = ["y > 0", "y increasing in x7", f"y depends on {', '.join(names)}", "y < 39.99"]
    required = requirements(lines, ", ".join(f"{name} 0.1..1" for name in names))
    verdicts = required.verify(filling(formula(" + ".join(names))))
    assert [verdict.method for verdict in verdicts[:3]] == ["proved"] * 3
    assert verdicts[3].where == dict.fromkeys(names, 1)
    assert len(required.points["x0"]) <= 256


def test_the_examples_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "require.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\| `(.+)` \| `(.+)` \| `(.+)` \| (holds|fails) \|$", manual, re.MULTILINE)
    assert len(examples) == 6
    for text, ends, line, expected in examples:
        (verdict,) = requirements([line], f"x {ends}").verify(filling(formula(text)))
        assert verdict.holds == (expected == "holds"), text
