"""The compiled rules against exhaustive enumeration with the plain checker."""

import random
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from plain_rules import broken, predicate
from plain_trees import ARITY, from_tokens, tokens_of, trees_up_to
from random_specs import LIBRARIES, random_rules, spec_text

import udsr_dsl

RULE_SETS = 30


class Trial(NamedTuple):
    rules: list
    legal: set
    space: udsr_dsl.SearchSpace | None
    refusal: udsr_dsl.SpecError | None


@cache
def every_tree(name):
    library, longest = LIBRARIES[name]
    return trees_up_to([*library.split(), "x", "z"], longest)


def legal_under(name, rules):
    trees = every_tree(name)
    for rule in reversed(rules):
        trees = filter(predicate(rule), trees)
    return set(map(tokens_of, trees))


@cache
def trials(name):
    rng, found = random.Random(name), []
    for _ in range(RULE_SETS):
        rules = random_rules(rng, *LIBRARIES[name])
        spec = udsr_dsl.compile(spec_text(LIBRARIES[name][0], rules))
        try:
            found.append(Trial(rules, legal_under(name, rules), spec.space(), None))
        except udsr_dsl.SpecError as refusal:
            found.append(Trial(rules, legal_under(name, rules), None, refusal))
    return found


@cache
def explore(space):
    """All that the masks lead to, and the chance that choosing evenly under them meets a dead end."""
    reached, dead, growing = set(), 0.0, [((), 1, 1.0)]
    while growing:
        masks, grown = space.mask(prefix for prefix, _, _ in growing), []
        for (prefix, slots, chance), mask in zip(growing, masks.tolist(), strict=True):
            choices = [name for name, allowed in zip(space.tokens, mask, strict=True) if allowed]
            dead += 0 if choices else chance
            grown += [((*prefix, c), slots + ARITY.get(c, 0) - 1, chance / len(choices)) for c in choices]
        reached |= {prefix for prefix, slots, _ in grown if not slots}
        growing = [entry for entry in grown if entry[1]]
    return reached, dead


@pytest.mark.parametrize("name", LIBRARIES)
def test_masks_reach_every_legal_expression_and_no_other(name):
    for rules, legal, space, _ in trials(name):
        assert (explore(space)[0] if space else set()) == legal, rules


@pytest.mark.parametrize("name", LIBRARIES)
def test_admits_agrees_with_the_plain_checker(name):
    rng = random.Random(0)
    for rules, legal, space, _ in filter(lambda trial: trial.space, trials(name)):
        some = [*map(tokens_of, rng.sample(every_tree(name), 40)), *rng.choices(sorted(legal), k=10)]
        assert [space.admits(tokens) for tokens in some] == [tokens in legal for tokens in some], rules


@pytest.mark.parametrize("name", LIBRARIES)
def test_samples_are_legal_and_as_many_as_asked(name):
    for rules, legal, space, _ in filter(lambda trial: trial.space, trials(name)):
        drawn = space.sample(50, seed=0)
        assert len(drawn) == 50, rules
        assert set(map(tuple, drawn)) <= legal, rules


def test_rules_that_leave_nothing_are_refused_at_the_lines_that_clash():
    hopeless = [(name, trial) for name in LIBRARIES for trial in trials(name) if not trial.legal]
    assert len(hopeless) >= 10
    for name, (rules, _, _, refusal) in hopeless:
        assert refusal, rules
        (fault,) = refusal.diagnostics
        cited = [span.text for span in (fault.span, *(span for _, span in fault.related))]
        assert set(cited) <= set(rules)
        assert not legal_under(name, cited), rules


def test_dead_ends_are_rare():
    chances = [explore(trial.space)[1] for name in LIBRARIES for trial in trials(name) if trial.space]
    assert np.median(chances) == 0
    assert np.mean(chances) < 0.05


@pytest.mark.parametrize("count", [4, 6, 8])
def test_several_needed_tokens_that_each_cost_a_detour_can_be_drawn(count):
    rules = [f"length 1..{3 * count}", f"at least {count} x", "x only under sin", "only inputs under sin"]
    assert not broken(from_tokens("+ sin x " * (count - 1) + "sin x"), rules)
    assert len(udsr_dsl.compile(spec_text("+ sin exp", rules)).space().sample(200, seed=0)) == 200


@pytest.mark.parametrize("base", ["udsr", "standard"])
def test_the_shipped_rules_lead_into_no_dead_end(base):
    spec = udsr_dsl.compile(f"use {base}; data {{ target y; input x }}; constraints {{ length 1..5 }}")
    assert explore(spec.space())[1] == 0


@pytest.mark.parametrize("name", LIBRARIES)
def test_long_samples_obey_the_rules(name):
    library = LIBRARIES[name][0]
    for rules in [trial.rules for trial in trials(name) if trial.legal][:12]:
        longer = ["length 1..25", *rules[1:]]
        space = udsr_dsl.compile(spec_text(library, [*longer, "prefer length 18"])).space()
        assert not [tokens for tokens in space.sample(40, seed=0) if broken(from_tokens(tokens), longer)]


def test_a_finished_or_illegal_prefix_allows_nothing():
    space = udsr_dsl.compile(spec_text("+ sin", ["no nested trig"])).space()
    assert not space.mask([["x"], ["+", "x", "z"], ["x", "x"], ["sin", "sin"]]).any()
    assert not any(map(space.admits, [[], ["+", "x"], ["x", "x"]]))


def test_a_prefix_may_hold_positions_but_not_unknown_tokens():
    space = udsr_dsl.compile(spec_text("+ sin", ["no nested trig"])).space()
    by_name, by_position = space.mask([["sin"], [space.tokens.index("sin")]])
    assert by_name.tolist() == by_position.tolist() == [name != "sin" for name in space.tokens]
    with pytest.raises(udsr_dsl.SpecError, match="did you mean `sin`"):
        space.mask([["sinn"]])
