"""Every rule's class against the grammar, the reference and the plain checker."""

import random
import re
from dataclasses import fields
from pathlib import Path

import pytest
from plain_rules import broken
from plain_trees import trees_up_to
from random_specs import LIBRARIES, random_rules, spec_text

from udsr_dsl.language.rules.kinds import KINDS, Rule
from udsr_dsl.language.rules.primitives import Ban, Limit, Primitive, Rivals
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Tree
from udsr_dsl.language.spec import bind, read_spec

ROOT = Path(__file__).parents[3]
GRAMMAR = (ROOT / "grammars/sr.lark").read_text(encoding="utf-8")
LINES = {
    form: line for line, form in re.findall(r"(.*)-> (\w+)", re.search(r"(?ms)^rule:.*?\n\n", GRAMMAR)[0])
}


def hole_of(library, rules):
    return bind(read_spec(spec_text(library, rules)), None).holes[0]


def test_the_grammar_and_the_classes_have_the_same_forms():
    assert LINES.keys() == KINDS.keys()


@pytest.mark.parametrize("form", KINDS)
def test_each_form_is_read_from_its_example_and_is_documented(form):
    kind, keywords = KINDS[form], ".*".join(re.findall(r'"(\w+)"', LINES[form]))
    assert re.search(keywords, kind.forms[form])
    assert re.search(f"`[^`]*{keywords}", (ROOT / "docs/language.md").read_text(encoding="utf-8"))
    (rule,) = hole_of("+ / sin cos exp log CONST LINEAR", [kind.forms[form]]).rules
    assert type(rule) is kind
    assert all(type(getattr(rule, field.name)) is int for field in fields(rule) if field.type == "int")
    primitives = list(rule.primitives({}))
    assert bool(primitives) == bool(kind.effect)
    assert all(isinstance(one, Ban | Limit | Rivals if kind.any_family else Primitive) for one in primitives)


def test_a_rule_without_a_meaning_is_an_error():
    with pytest.raises(TypeError, match="primitives"):
        type("Vague", (Rule,), {"forms": {"vague": "vague"}})(span=None, text="vague")


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_check_on_a_tree_agrees_with_the_plain_checker(name):
    def named(tree):
        return Tree((tree.name,), tuple(map(named, tree.args)))

    rng, (library, longest) = random.Random(name), LIBRARIES[name]
    trees = trees_up_to([*library.split(), "x", "z"], 5)
    for _ in range(20):
        hole = hole_of(library, random_rules(rng, library, longest))
        rules = RuleSet(hole.rules, hole.definitions)
        for tree in rng.choices(trees, k=50):
            expected = broken(tree, [rule.text for rule in hole.rules])
            assert [rule.text for rule in rules.broken(named(tree))] == expected, tree
