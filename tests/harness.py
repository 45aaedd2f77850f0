"""Ways into the engine for tests. Expressions are lists of token names in pre-order, and specs are text."""

from functools import cache

from typer import testing

import udsr_dsl
from udsr_dsl.cli.main import app
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.symbolic import from_sympy, to_sympy
from udsr_dsl.expression.tree import Apply, Number, Symbol
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.preparation import prepare

# Building the commands from their annotations takes longer than running most of them.
testing._get_command = cache(testing._get_command)


def udsr(*arguments):
    """Run the command in this process. An error that would end in a traceback is raised."""
    return testing.CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def prepared(spec, columns=None):
    return prepare(udsr_dsl.compile(spec)._checked, columns)


def packed(space, expressions):
    search_space = udsr_dsl.SearchSpace(space)
    return Population.of([[*search_space._positions(names)] for names in expressions], space.width)


def unpacked(space, population):
    return [[space.names[token] for token in population.expression(i)] for i in range(population.size)]


def as_formula(tree, constants=()):
    """A tree of `plain_trees` as the engine's formula, each CONST taking the next of `constants`."""
    values, supply = {}, iter(constants)

    def build(node):
        if node.args:
            return Apply(node.name, tuple(map(build, node.args)))
        if node.name == "CONST":
            return new_number(values, next(supply))
        return Symbol(node.name) if node.name.isidentifier() else Number(float(node.name))

    return Formula(build(tree), values)


def printed(tree):
    return to_text(as_formula(tree).expr)


def as_sympy(tree):
    return to_sympy(as_formula(tree).expr)


def printed_from_sympy(expression):
    return to_text(from_sympy(expression, lambda a: Symbol(a.name) if a.is_Symbol else Number(float(a))))
