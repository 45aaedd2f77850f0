"""Genetic programming's children: always legal, and crossed as deap would cross them."""

import random
from collections import Counter

import pytest
from deap import gp
from plain_rules import broken
from plain_trees import ARITY, from_tokens, tokens_of, trees_up_to
from random_specs import LIBRARIES, random_rules, spec_text
from search_harness import offspring
from searches import search, table

import udsr_dsl

pytestmark = pytest.mark.usefixtures("no_inquiry")


def breeding(library, rules, crossover, mutation):
    return spec_text(library, rules, f"pipeline {{ gp(crossover = {crossover}, mutation = {mutation}) }}")


@pytest.mark.parametrize("library", [library for library, _ in LIBRARIES.values()])
def test_children_obey_every_rule(library):
    rng, novel = random.Random(library), 0
    for _ in range(8):
        rules = random_rules(rng, library, 14)
        spec = breeding(library, rules, 0.8, 0.8)
        try:
            parents = udsr_dsl.compile(spec).space().sample(60, seed=0)
        except udsr_dsl.SpecError:
            continue
        for generation in range(3):
            children, touched = offspring(spec, parents, generation)
            assert not [child for child in children if broken(from_tokens(child), rules)], rules
            differing = [i for i, child in enumerate(children) if child != parents[i]]
            assert touched[differing].all()
            parents, novel = children, novel + len(differing)
    assert novel > 260


@pytest.mark.parametrize("library", [library for library, _ in LIBRARIES.values()])
def test_crossover_refuses_no_child_that_the_masks_allow(library):
    """Twins that swap the same subtree give themselves back, which is legal whenever they were drawn."""
    rng, crossed = random.Random(library), 0
    for _ in range(8):
        spec = breeding(library, random_rules(rng, library, 5), 1, 0)
        try:
            drawn = udsr_dsl.compile(spec).space().sample(8, seed=0)
        except udsr_dsl.SpecError:
            continue
        drawn = [parent for parent in drawn if len(parent) > 1]
        _, touched = offspring(spec, [parent for parent in drawn for _ in range(40)], 0)
        assert touched.reshape(-1, 40).any(axis=1).all()
        crossed += len(drawn)
    assert crossed > 15


def test_without_crossover_and_mutation_nothing_changes():
    parents = [["+", "x", "sin", "z"], ["sin", "+", "z", "z"]] * 20
    children, touched = offspring(breeding("+ sin", [], 0, 0), parents, 0)
    assert children == parents
    assert not touched.any()


def test_mutation_alone_reaches_every_legal_expression():
    rules = ["length 1..4", "no nested trig"]
    population, seen = [["x"]] * 300, set()
    for generation in range(12):
        population, _ = offspring(breeding("+ mix sin", rules, 0, 1), population, generation)
        seen |= set(map(tuple, population))
    trees = trees_up_to(["+", "mix", "sin", "x", "z"], 4)
    assert seen == {tokens_of(tree) for tree in trees if not broken(tree, rules)}


def deap_children(parents):
    def node(name):
        arity = ARITY.get(name, 0)
        return gp.Primitive(name, [object] * arity, object) if arity else gp.Terminal(name, True, object)

    children = gp.cxOnePoint(*(gp.PrimitiveTree(map(node, parent)) for parent in parents))
    return tuple(tuple(node.name for node in child) for child in children)


@pytest.mark.parametrize("pair", [("+ sin x * z x", "mix 1 exp z x"), ("sin x", "* z z"), ("x", "+ x z")])
def test_crossover_gives_the_children_of_deap_as_often(pair, monkeypatch):
    monkeypatch.setattr(gp, "random", random.Random(0))
    parents, draws = [parent.split() for parent in pair], 3_000
    children, _ = offspring(breeding("+ * mix sin exp 1", [], 1, 0), parents * draws, 0)
    ours = Counter(zip(map(tuple, children[::2]), map(tuple, children[1::2]), strict=True))
    theirs = Counter(deap_children(parents) for _ in range(draws))
    assert dict(ours) == pytest.approx(dict(theirs), abs=0.025 * draws)


@pytest.mark.parametrize(("setting", "name", "cap"), [("length", None, 9), ("constants", "CONST", 1)])
@pytest.mark.usefixtures("no_tidying")
def test_evolution_grows_nothing_past_its_own_caps(setting, name, cap, monkeypatch):
    monkeypatch.setattr("udsr_dsl.formulas.components.gp.tuning.LEAN_RUNS", 0)  # a frame comes on top
    columns = table("2.5*a**3 + 1.7*a*b**2 + 0.3*b", a=(1, 3), b=(1, 3))
    spec = "library { + * CONST }; constraints { length 1..25; prefer length 1; prefer CONST by 0.05 }"

    def most(settings):
        pipeline = f"pipeline {{ dsr(batch = 4); gp(population = 200, generations = 40{settings}) }}"
        front = search(f"{spec}; {pipeline}", columns, 5_000).front
        return max(model.tokens.count(name) if name else len(model.tokens) for model in front)

    assert most(f", {setting} = {cap}") <= cap < most("")
