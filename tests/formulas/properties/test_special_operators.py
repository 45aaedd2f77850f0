"""Verdicts on formulas with jumps, kinks and special functions, as in `test_verdicts`."""

import pytest
from formulas.properties.written import filling, formula, requirements

TABLE = """
x + 2*step(x-1.7)             | y increasing in x    | x 0..4      | proved
x - 1e-4*step(x-1.7)          | y increasing in x    | x 0..4      | fails
x - 1e-4*sign(x*z-1.7)        | y increasing in x    | x 0..4, z 1..2 | fails
x*step(1.7-x) + 3*step(x-1.7) | y increasing in x    | x 0..4      | sampled
x^2 + 1e-6*step(x-1.7)        | y convex in x        | x 0..4      | fails
x^2 + step(x-5)               | y convex in x        | x 0..4      | proved
x - 1.71*step(x-1.7)          | y >= 0               | x 0..4      | fails
step(x)                       | y > 0                | x 0..4      | proved
step(x)                       | y > 0                | x -1..4     | fails
sign(x)*sqrt(abs(x))          | y odd in x           | x -4..4     | proved
1/step(x-1)                   | y > 0                | x 0..4      | fails
1/sign(x-1)                   | y < 2                | x 0..4      | fails
step(x-1)                     | y = 1 at x = 1       | x 0..4      | holds
2*step(x-1) + 1/x             | y -> 2 as x -> inf   | x 1..inf    | proved
step(-x)                      | y -> 1 as x -> 0     | x 0..1      | fails
min(2*x, 3+x/9)               | y increasing in x    | x 0..inf    | proved
min(2*x, 7-x)                 | y increasing in x    | x 0..4      | fails
min(2*x, 3+x/9)               | y concave in x       | x 0..9      | holds
min(2*x, 3+1.999*x)           | y convex in x        | x 0..9000   | fails
max(x-3, 0)                   | y >= 0               | x -inf..inf | proved
max(x-3, 0)                   | y > 0                | x 0..9      | fails
max(x, z) + min(x, z)         | y symmetric in x, z  | x 0..1, z 0..1 | proved
min(x, 5)                     | y -> 5 as x -> inf   | x 0..inf    | proved
sqrt(max(x, 0))               | y in 0..3            | x -4..4     | proved
erfc(x)                       | y decreasing in x    | x -inf..inf | proved
erfc(x)                       | y -> 2 as x -> -inf  | x -inf..inf | proved
erfc(x)                       | y > 0                | x 0..inf    | proved
cosh(x)                       | y >= 1               | x -inf..inf | proved
cosh(x)                       | y convex in x        | x -9..9     | proved
sinh(x)/x                     | y -> 1 as x -> 0     | x 0..9      | proved
log10(x)                      | y = 2 at x = 100     | x 1..1000   | proved
log10(x)                      | y < 9                | x -1..1     | fails
gamma(x)                      | y > 0.88             | x 0.1..9    | proved
gamma(x)                      | y > 0.89             | x 0.1..9    | fails
gamma(x)                      | y increasing in x    | x 1.5..9    | proved
gamma(x)                      | y increasing in x    | x 1.4..9    | fails
gamma(x)                      | y convex in x        | x 0.1..9    | holds
gamma(x)^2                    | y > 0                | x -1.5..2   | fails
x*gamma(x)                    | y -> 1 as x -> 0     | x 0..9      | proved
gamma(x)                      | y -> inf as x -> inf | x 1..inf    | holds
(2*j1(x)/x)^2                 | y -> 1 as x -> 0     | x 0..9      | proved
j0(x)                         | y in -0.41..1        | x -inf..inf | proved
j0(x)                         | y > 0                | x 0..2.41   | fails
j0(x)                         | y decreasing in x    | x 0..3.8    | proved
j0(x)                         | y -> 0 as x -> inf   | x 0..inf    | proved
"""


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
def test_verdict(row):
    text, line, ranges, expected = map(str.strip, row.split("|"))
    required, expr = requirements([line], ranges), filling(formula(text))
    (verdict,), (quick,) = required.verify(expr), required.verify(expr, prove=False)
    assert verdict.holds == quick.holds == (expected != "fails")
    assert expected in ("holds", "fails", verdict.method)
