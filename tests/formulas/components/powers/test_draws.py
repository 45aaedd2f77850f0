"""Drawn forms reach laws whose parts fit poorly alone."""

import numpy as np
import pytest
from plain_trees import from_text, value
from searches import table

import udsr_dsl
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Number, substitute
from udsr_dsl.formulas.components.powers import form as f
from udsr_dsl.formulas.components.powers.explorer import Explorer
from udsr_dsl.formulas.components.powers.fitter import Fitter
from udsr_dsl.formulas.components.powers.spelling import Speller
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.formulas.preparation import prepare

SPEC = udsr_dsl.compile("data { target y }")._checked


def drawn(law, seed, kinds, steps=150):
    """By draws alone, on exact rows: the explorer, and the text of the exact form that it came to."""
    space, data = prepare(SPEC, table(law, 32, seed=seed, x=(0.1, 10)))
    variables = Variables(space, data, np.ones(32))
    fitter = Fitter(variables.sample(np.arange(32), variables.target, variables.weights), 32, 1e-16)
    explorer = Explorer(variables, fitter, kinds, np.random.default_rng(seed), [], False, set())
    for _ in range(steps):
        if exact := explorer.exact:
            expr, numbers = Speller(space.names, variables).spell(exact.form)
            return explorer, to_text(substitute(expr, {name: Number(x) for name, x in numbers.items()}))
        with np.errstate(all="ignore"):
            explorer.draw()
    return explorer, None


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("law", ["5*exp(-1.3*x) + 2*exp(-0.17*x)", "3 + 40/(1 + 1.6*(x - 6.2)**2)"])
def test_draws_alone_find_it(law, seed):
    wider = table(law, x=(0.01, 20))
    _, text = drawn(law, seed, {f.SUM, f.EXP, f.LOG})
    np.testing.assert_allclose(value(from_text(text), wider), wider["y"], rtol=1e-4)


def test_no_function_is_drawn_that_the_library_lacks():
    explorer, _ = drawn("log(1 + x)*exp(-x)", 0, {f.SUM, f.TANH}, 5)
    kinds = {node.kind for member in explorer.members for _, node in f.places(member.form)}
    assert len(explorer.members) > 10 and kinds <= {f.TERM, f.SUM, f.TANH}
