"""Specs of every family, damaged a word or a character at a time, get diagnostics and nothing worse."""

import random
import re

import numpy as np
import pytest

from udsr_dsl import UdsrError
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.runs.families import family_of

ROUNDS = 60
FORMULAS = """data { target y : m; input x : s in 0..9; group run }
holdout 20% by group; holdout group "a", "b"; holdout x in 1..inf
param k : ? per group; model y = k * ?f(x)
"""
KERNELS = """use kernels
data { target y = "Y" : m; input t : s, z; sigma e }
set smooth = SE, RQ
grammar { K -> T + S * PER(t) | CP(K, K) | CW(t, C, K); T -> LIN | T * LIN(z); S -> smooth | WN }
constraints { length 1..9; at most 1 PER; no CP under CW; at least 1 t }
holdout t in 5..inf; stop { evaluations 9 }
"""
MATRICES = """use matrices
data { ignore name }
grammar { G -> G G + G | MG+G | G M' + G | exp(G) .* G; M -> B }
grammar -= { G -> G M' + G }
constraints { at most 1 M; no nested exp; depth 1..6 }
"""
SPARES = ["0", "1e999", "inf", "K", "G", "SE", "()", "CONST", "use", "-=", *"?:|é\x00'#%\"{}[]^.²\t\r"]


def mangled(text, rng):
    pieces = re.findall(rng.choice([r"\w+|\s+|.", r"(?s)."]), text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        pieces[at : at + rng.randint(0, 2)] = rng.sample([*pieces, *SPARES], rng.randint(0, 2))
    return "".join(pieces)


def look_at(text, model):
    spec = read_spec(text)
    if spec.program.family == "formulas":
        return bind(spec, None)
    next(family_of(spec).sample(spec, None, 1, np.random.default_rng(0)))
    return family_of(spec).explain(spec, None, model)


@pytest.mark.parametrize(
    ("text", "model"),
    [(FORMULAS, "k * x"), (KERNELS, "LIN(t) * LIN(z) + SE(t) * PER(t)"), (MATRICES, "(exp(G).*G)(MG+G)+G")],
    ids=["formulas", "kernels", "matrices"],
)
def test_a_mangled_spec_or_model_is_read_or_diagnosed(text, model):
    rng, refused = random.Random(0), 0
    look_at(text, model)
    for turn in range(ROUNDS):
        try:
            look_at(*((mangled(text, rng), model) if turn % 3 else (text, mangled(model, rng))))
        except UdsrError as error:
            refused += 1
            assert error.diagnostics and not re.search(r"\$END|__ANON|QUERY|[LR](PAR|BRACE|SQB)", str(error))
    assert refused > ROUNDS / 3
