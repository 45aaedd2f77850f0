"""Soft priors shift frequencies and forbid nothing."""

from collections import Counter

import numpy as np
import pytest
from plain_trees import ARITY, tokens_of, trees_up_to
from random_specs import spec_text

import udsr_dsl

LIBRARY = "+ sin cos exp 1"
DRAWS = 6_000


def space_with(*rules):
    return udsr_dsl.compile(spec_text(LIBRARY, rules)).space()


def root_shares(space, key=str):
    counts = Counter(key(tokens[0]) for tokens in space.sample(DRAWS, seed=0))
    return {name: count / DRAWS for name, count in counts.items()}


def test_without_priors_every_token_is_as_likely():
    space = space_with("length 1..6")
    assert root_shares(space) == pytest.approx(dict.fromkeys(space.tokens, 1 / 7), abs=0.02)


@pytest.mark.parametrize("factor", [0.25, 3])
def test_a_preferred_token_has_its_odds_multiplied(factor):
    shares = root_shares(space_with("length 1..6", f"prefer sin by {factor}"))
    assert shares["sin"] == pytest.approx(factor / (factor + 6), rel=0.15)


def test_uniform_arity_evens_out_leaves_and_operators():
    shares = root_shares(space_with("length 1..6", "prefer uniform arity"), lambda name: ARITY.get(name, 0))
    assert shares == pytest.approx(dict.fromkeys(range(3), 1 / 3), abs=0.02)


@pytest.mark.parametrize("wanted", [6, 18])
def test_a_preferred_length_draws_lengths_towards_it(wanted):
    def distance(space):
        """Without the lone leaves: as published, this prior leaves the first token alone."""
        return np.mean([abs(len(e) - wanted) for e in space.sample(1_000, seed=0) if len(e) > 1])

    assert distance(space_with(f"prefer length {wanted}")) < 0.75 * distance(space_with())


@pytest.mark.parametrize(
    "prior", ["prefer length 1", "prefer length 200", "prefer uniform arity", "prefer sin by 1e-300"]
)
def test_a_prior_forbids_nothing(prior):
    plain, biased = space_with("length 1..4"), space_with("length 1..4", prior)
    expressions = list(map(tokens_of, trees_up_to(plain.tokens, 4)))
    prefixes = {tokens[:i] for tokens in expressions for i in range(len(tokens))}
    assert (biased.mask(prefixes) == plain.mask(prefixes)).all()
    assert all(map(biased.admits, expressions))


def test_a_prior_gives_way_where_the_rules_leave_no_choice():
    space = space_with("length 2..2", "at least 1 sin", "prefer sin by 1e-300", "prefer length 200")
    assert set(map(tuple, space.sample(100, seed=0))) == {("sin", "x"), ("sin", "z"), ("sin", "1")}


def test_the_seed_decides_the_samples():
    space = space_with()
    assert space.sample(20, seed=1) == space.sample(20, seed=1) != space.sample(20, seed=2)
