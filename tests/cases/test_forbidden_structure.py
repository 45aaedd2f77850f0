"""Even when the true formula breaks a rule, nothing in the result does."""

import pytest
from plain_rules import broken
from plain_trees import from_text, from_tokens
from searches import search, table

RULES = ["no exp under tanh"]
SPEC = """
library { + * exp tanh CONST LINEAR([1, x1, x2, exp(x2)], terms = 2) }
pipeline { dsr(batch = 100); gp(population = 100, generations = 5) }
constraints { length 1..7; at most 1 LINEAR }
"""
COLUMNS = table("x1 * tanh(exp(x2))", rows=60, x1=(1, 3), x2=(-2, 1))


def test_without_the_rule_the_same_search_uses_that_nesting():
    assert broken(from_text(search(SPEC, COLUMNS, 2_000).best.text), RULES) == RULES


@pytest.mark.parametrize("seed", range(5))
def test_neither_tokens_nor_text_break_the_rule(seed, request):
    if seed:
        request.getfixturevalue("no_inquiry")
    for model in search(f"{SPEC}constraints {{ {RULES[0]} }}", COLUMNS, 2_000, seed).front:
        assert not broken(from_tokens(model.tokens), [*RULES, "length 1..7", "at most 1 LINEAR"])
        assert not broken(from_text(model.text), RULES), model.text


def test_a_tidier_form_that_breaks_a_rule_is_not_printed():
    spec = "library { + * exp }; constraints { length 1..5; no + under exp }"
    result = search(spec, table("exp(a + b)", a=(0, 1), b=(0, 1)), 2_000)
    assert result.best.text in ("exp(a)*exp(b)", "exp(b)*exp(a)")
