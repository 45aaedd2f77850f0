"""Losses of whole expressions against NumPy, and the memo against fitting afresh."""

import numpy as np
import pytest
from fitting_harness import Fitter
from plain_trees import BINARY, UNARY, Tree, from_tokens, loss, tokens_of, trees_up_to, value
from random_specs import spec_text

import udsr_dsl

EVERY_OPERATOR = " ".join([*BINARY, *UNARY, "om hill mix 2 -0.5 pi"])


def table(rows):
    rng = np.random.default_rng(0)
    return {"x": rng.uniform(0.1, 0.9, rows), "z": rng.uniform(-2, 2, rows), "y": rng.normal(size=rows)}


def well_conditioned_losses(expressions, columns):
    """NumPy's loss for each expression that rounding errors do not decide."""
    found = {}
    nudged = {name: x * (1 + 1e-15) for name, x in columns.items()}  # for where longdouble is float64
    for tokens in map(tuple, expressions):
        double, *others = (
            loss(value(from_tokens(tokens), inputs, precision=precision), columns["y"])
            for inputs, precision in ((columns, np.float64), (columns, np.longdouble), (nudged, np.float64))
        )
        if np.isclose(double, others, rtol=1e-12, atol=0).all():
            found[tokens] = double
    return found


@pytest.mark.parametrize("rows", [3, 16, 101, 128, 129, 300])
def test_random_expressions_have_the_loss_that_numpy_gives(rows):
    spec, columns = spec_text(EVERY_OPERATOR, ["length 1..14", "prefer uniform arity"]), table(rows)
    expected = well_conditioned_losses(udsr_dsl.compile(spec).space().sample(500, seed=rows), columns)
    assert 80 < np.isfinite(list(expected.values())).sum() < len(expected)
    fitter = Fitter(spec, columns)
    found = fitter.screen(expected) if rows <= 128 else [fitter.fit(tokens)[0] for tokens in expected]
    assert dict(zip(expected, found, strict=True)) == pytest.approx(expected, rel=1e-8)


def test_features_and_consts_have_their_values():
    columns = table(50)
    fitter = Fitter(spec_text("+ exp", more="const k = 2 * pi; feature r = k * z / x^2"), columns)
    expected = loss(np.exp(2 * np.pi) + 2 * np.pi * columns["z"] / columns["x"] ** 2, columns["y"])
    assert fitter.screen([["+", "exp", "k", "r"]]) == pytest.approx([expected])


def canonical(tree):
    args = tuple(map(canonical, tree.args))
    return Tree(tree.name, tuple(sorted(args)) if tree.name in ("+", "*") else args)


def test_the_memo_merges_commuted_operands_and_nothing_else():
    trees, columns = trees_up_to(["+", "*", "-", "mix", "sin", "x", "z"], 6), table(20)
    fitter = Fitter(spec_text("+ * - mix sin"), columns)
    expected = [loss(value(tree, columns), columns["y"]) for tree in trees]
    np.testing.assert_allclose(fitter.screen(map(tokens_of, trees)), expected, rtol=1e-12)
    assert fitter.fits == pytest.approx(len(set(map(canonical, trees))), abs=2)


def test_a_remembered_loss_is_the_one_that_a_new_fit_gives():
    spec, columns = "use udsr; data { target y; input x, z }; library -= { + * }", table(60)
    drawn = udsr_dsl.compile(spec).space().sample(300, seed=0)
    remembering, new = Fitter(spec, columns), Fitter(spec, columns)
    remembering.screen(drawn[:200])
    fits = remembering.fits
    repeated = remembering.screen(drawn + drawn)
    assert remembering.fits - fits <= 100
    np.testing.assert_array_equal(repeated, np.tile(new.screen(drawn[::-1])[::-1], 2))
