"""A def whose argument may only be an input."""

import pytest
from plain_rules import broken
from plain_trees import from_tokens
from searches import assert_formula, search, table

import udsr_dsl

RULE = "only inputs under om"
SPEC = f"def om(u) = 1 - u; library {{ + * square sin om }}; constraints {{ length 1..12; {RULE} }}"


@pytest.mark.parametrize(("tokens", "legal"), [("om a", True), ("om om a", False), ("om sin a", False)])
def test_only_an_input_may_be_the_argument(tokens, legal):
    assert udsr_dsl.compile(SPEC + "; data { target y; input a }").space().admits(tokens.split()) == legal


def test_the_def_is_searched_as_a_token_and_printed_as_its_body():
    truth = "(1 - a) * (1 - b)**2"
    result = search(SPEC, table(truth, a=(-1, 2), b=(-1, 2)), 30_000)
    assert "om" in result.best.tokens
    assert not any(broken(from_tokens(model.tokens), [RULE]) or "om" in model.text for model in result.front)
    assert_formula(result.best.text, truth, a=(-5, 5), b=(-5, 5))
