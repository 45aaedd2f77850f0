"""Saved work is matched to a spec by its digest, which must therefore stay the same."""

from udsr_dsl.language.digest import digest
from udsr_dsl.language.spec import read_spec

EVERY_STATEMENT = """unit lap = 0.4 km
data { target y = "Y" : m/s in 0..inf; input x : lap, t : s; group n }
const c = 3 : m; param k = 2 +- 1 : ? in 0..9 per group; def f(u) = u * k; feature z = x / c
set s = sin, f; basis b = monomials(z, degree = 2) * [1] + fourier(t, period = 2, order = 1)
noise relative; holdout 20% by group
library { + * s CONST(range = 0..1) LINEAR(b, terms = 2) }; constraints { at least 1 x; length 1..9 }
model y = k * ?g(z, x, t); hole g { grammar { S -> S + S | CONST * z } }
guess y = x / t; require { y > 0 }
"""


def test_the_digest_is_the_one_that_saved_work_holds():
    assert digest(read_spec(EVERY_STATEMENT)) == "e41b63244dba51a4"
    assert digest(read_spec(f"# a remark\n{EVERY_STATEMENT}stop {{ time 1 s }}")) == "e41b63244dba51a4"
