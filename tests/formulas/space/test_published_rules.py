"""The rules of `use udsr` are ordinary lines: they hold, and each can be taken away."""

import pytest
from plain_rules import broken
from plain_trees import from_tokens

import udsr_dsl

# Each rule, and an expression that it alone forbids.
WITNESSES = {
    "at least 1 inputs, LINEAR": "exp 1",
    "at most 3 CONST": "+ CONST + CONST + CONST + CONST x",
    "no inverse pairs": "exp log x",
    "no constant operands": "+ x exp CONST",
    "no nested trig": "sin + 1 cos x",
    "at most 1 LINEAR": "/ LINEAR LINEAR",
    "exclusive LINEAR, CONST": "* CONST LINEAR",
    "invertible above LINEAR": "sin + x LINEAR",
}


def published(amendment=""):
    return udsr_dsl.compile(f"use udsr; data {{ target y; input x }}; {amendment}").space()


def rules_broken_by_samples(space):
    return {rule for tokens in space.sample(1_000, seed=0) for rule in broken(from_tokens(tokens), WITNESSES)}


def test_samples_obey_every_rule():
    assert not rules_broken_by_samples(published())


@pytest.mark.parametrize(("rule", "witness"), WITNESSES.items())
def test_removing_a_rule_removes_it_and_no_other(rule, witness):
    assert broken(from_tokens(witness), WITNESSES) == [rule]
    assert not published().admits(witness.split())
    without = published(f"constraints -= {{ {rule} }}; constraints {{ prefer CONST by 3 }}")
    assert without.admits(witness.split())
    assert rules_broken_by_samples(without) <= {rule}


@pytest.mark.parametrize("tokens", [["LINEAR"], ["/", "1", "LINEAR"]])
def test_linear_and_its_reciprocal_can_stand_alone(tokens):
    space = published()
    masks = space.mask(tokens[:i] for i in range(len(tokens)))
    assert all(mask[space.tokens.index(name)] for mask, name in zip(masks, tokens, strict=True))
    assert space.admits(tokens)
