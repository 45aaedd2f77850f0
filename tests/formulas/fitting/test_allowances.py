"""LINEAR takes only the terms that the user's rules leave to it, and no fit is spent on the unprintable."""

import numpy as np
import pytest
from fitting_harness import Fitter
from random_specs import spec_text
from searches import table

LIBRARY = "+ * exp hill mix LINEAR([1, x, z, x * z, x^2, exp(z)])"
COLUMNS = table("1 + 2*x + 3*z + 4*x*z + 5*x**2 + exp(z)", x=(1, 2), z=(0, 2))


def fitter(rule):
    return Fitter(spec_text(LIBRARY, [rule]), COLUMNS)


@pytest.mark.parametrize(
    ("rule", "tokens", "obeyed"),
    [
        ("at most 0 z", "LINEAR", lambda text: "z" not in text),
        ("at most 2 x", "LINEAR", lambda text: text.count("x") - text.count("exp") == 2),
        ("at most 2 z", "+ z LINEAR", lambda text: text.count("z") == 1),
        ("at most 2 z", "+ LINEAR LINEAR", lambda text: text.count("z") <= 2),
        ("at most 1 z", "hill LINEAR x", lambda text: "z" not in text),
        ("at most 2 +", "+ x LINEAR", lambda text: text.count(",") == 1),
        ("exclusive x, z", "+ z LINEAR", lambda text: "x" not in text.replace("exp", "")),
        ("depth 1..3", "+ z LINEAR", lambda text: text in ("1", "x", "z")),
        ("no z under sin", "mix x LINEAR x", lambda text: "z" not in text),
    ],
)
def test_the_terms_keep_the_rule_given_the_other_tokens(rule, tokens, obeyed):
    loss, _, linears = fitter(rule).fit(tokens.split())
    assert loss < np.inf
    assert obeyed(",".join(term for linear in linears for term in linear)), linears


@pytest.mark.parametrize("rule", ["at most 0 sin", "no z under sin", "at most 2 +, *, sin", "depth 1..3"])
def test_a_def_whose_body_breaks_a_rule_is_not_fitted(rule):
    broken, kept = fitter(rule).screen([["mix", "x", "z", "x"], ["+", "x", "z"]])
    assert broken == np.inf > kept
