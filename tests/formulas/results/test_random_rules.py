"""Random specs, short searches, and a check of each printed text that shares no code with the product.

Set UDSR_RULE_SEEDS to a range such as 100:600 to try more of them.
"""

import os
import random
import re

import pytest
import sympy
from plain_rules import broken
from plain_trees import ARITY, DEFS, Tree, from_text, nodes
from searches import table

import udsr_dsl

SEEDS = range(*map(int, os.environ.get("UDSR_RULE_SEEDS", "2:6").split(":")))
LAWS = ["x*z + z**2", "2*x**2", "0.7*x - z", "x/z", "exp(-x)*z", "sin(x) - x*z/3", "1 - x", "sqrt(x*z) + 1"]
LINEARS = ["LINEAR", "LINEAR([1, x, z, x / z, exp(z), sin(x) * z], terms = 3)"]
EXTRAS = ["-", "/", "^", "neg", "inv", "square", "cube", "sqrt", "cbrt", "exp", "log", "sin", "1", "2"]
PRINTED = ["+", "-", "*", "/", "^", "neg", "sqrt", "exp", "log", "sin"]
# Each hole stands under a function that no library here has, so that its text can be found.
MODELS = ["atan(?f(x, z)) * CONST", "CONST * atan(?f(x, z)) - tanh(?g(z, x))"]
GRAMMARS = [
    ["CONST*x + CONST*exp(z)"],
    ["T", "S + T"],
    ["T / (1 + T)", "S - CONST"],
    ["exp(S)", "S * S", "CONST", "x", "z", "-S"],
    ["CONST * x**CONST * z**CONST", "T**2 + S"],
]
TERMS = ["CONST", "T * x", "T * z", "CONST * sin(T)"]


def random_rule(rng, library):
    operators = [name for name in PRINTED if name in library or rng.random() < 0.3]
    names = [*operators, *"xz" * 3, "2"]
    one, other, outer = rng.choice(names), rng.choice(names), rng.choice(operators)
    present = rng.choice([name for name in names if name in [*library, "x", "z"]])
    return rng.choice(
        [
            f"depth {rng.randint(1, 3)}..{rng.randint(3, 6)}",
            f"at most {rng.randint(0, 2)} {one}",
            f"at most {rng.randint(1, 3)} {one}, {other}",
            f"at least {rng.randint(1, 2)} {present}",
            f"exactly {rng.randint(1, 2)} {present}",
            f"no nested {outer}",
            f"no {one} under {outer}",
            f"no {one} directly under {outer}",
            f"no {one} beside {other}",
            f"{one} only under {outer}",
            f"only x, z, {one} under {outer}",
            f"exclusive {', '.join(rng.sample(sorted(set(names)), 2))}",
        ]
    )


def random_spec(rng):
    """The spec, its rules, and its grammar's alternatives if it has one."""
    library = ["+", "*", *rng.sample(EXTRAS, 5), *rng.sample(["CONST", *LINEARS], rng.randint(1, 2))]
    library += rng.sample(["om", "hill", "mix"], rng.randint(0, 2))
    rules = [random_rule(rng, library) for _ in range(rng.randint(1, 3))]
    rules = [rule for i, rule in enumerate(rules) if not (i and rule.startswith("depth"))]
    lines = ["data { target y; input x, z }", DEFS, "pipeline += { dsr(batch = 100); gp(population = 100) }"]
    lines += ["feature q = z * exp(-x)"] * (rng.random() < 0.3)
    lines += [f"model y = {rng.choice(MODELS)}"] * (rng.random() < 0.25)
    grammar = {"S": rng.choice(GRAMMARS), "T": TERMS} if rng.random() < 0.25 else None
    if grammar:
        rules = rules[1:2]
        text = "; ".join(f"{left} -> {' | '.join(rights)}" for left, rights in grammar.items())
        lines.append(f"grammar {{ {text} }}")
    inherits = not grammar and "model" not in lines[-1] and rng.random() < 0.2
    lines.append(f"library {'+=' * inherits} {{ {' '.join(library)} }}")
    return "\n".join([*lines, f"constraints {{ length 1..12; {'; '.join(rules)} }}"]), rules, grammar


def derives(grammar, pattern, tree):
    if pattern.name in grammar:
        return any(derives(grammar, from_text(right), tree) for right in grammar[pattern.name])
    if pattern.name == "CONST":
        return bool(re.fullmatch(r"-?\d[\d.e+-]*", tree.name))
    if pattern.name == "neg" and tree.name != "neg":
        return (positive := without_sign(tree)) is not None and derives(grammar, pattern.args[0], positive)
    if pattern.name != tree.name:
        return False
    return all(derives(grammar, *pair) for pair in zip(pattern.args, tree.args, strict=True))


def without_sign(tree):
    """Python reads -x*z as (-x)*z, and -2 as a number."""
    if tree.name == "neg":
        return tree.args[0]
    if tree.name == "*" and (left := without_sign(tree.args[0])):
        return Tree("*", (left, tree.args[1]))
    return Tree(tree.name[1:]) if tree.name.startswith("-") and not tree.args else None


def in_sympy(tree):
    if not tree.args:
        return sympy.sympify(tree.name)
    args = [f"a{i}" for i in range(len(tree.args))]
    text = f" {tree.name} ".join(args) if ARITY.get(tree.name) == 2 else f"{tree.name}(a0)"
    return sympy.sympify(text.replace("neg", "-"), dict(zip(args, map(in_sympy, tree.args), strict=True)))


def faults(text, spec, rules, grammar):
    whole = from_text(text)
    holes = [node.args[0] for node in nodes(whole) if node.name in ("atan", "tanh")]
    for tree in holes if "model" in spec else [whole]:
        yield from broken(tree, rules)
        if grammar and not derives(grammar, Tree("S"), tree):
            yield "the grammar"
        for rule in rules:
            if match := re.fullmatch(r"(?:at least|exactly) (\d) (x|z|exp|log|sin)", rule):
                parts = sympy.preorder_traversal(in_sympy(tree))
                if sum(match[2] in (str(part), part.func.__name__) for part in parts) < int(match[1]):
                    yield f"{rule}, in SymPy"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_printed_formula_keeps_the_rules_and_the_grammar(seed):
    rng = random.Random(seed)
    while True:
        spec, rules, grammar = random_spec(rng)
        data = table(rng.choice(LAWS), 40, rng.choice([0, 0.03]), seed, x=(0.5, 2), z=(0.5, 2))
        try:
            result = udsr_dsl.compile(spec).run(data, evaluations=600, seed=seed, jobs=1)
            break
        except udsr_dsl.SpecError as error:
            assert "no formula could be built" in str(error), spec
    for model in [*result.front, *result.near_ties]:
        for text in (model.text, str(model)):
            assert not list(faults(text, spec, rules, grammar)), f"{text}\n{spec}"
