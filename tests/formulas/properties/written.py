"""Formulas and properties from short text, and random formulas."""

import ast
import re

import numpy as np

from udsr_dsl.errors import Span
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Number, Symbol, call, evaluate, substitute
from udsr_dsl.formulas.properties.checker import Requirements
from udsr_dsl.language import properties as p

_INFIX = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


def formula(text):
    def build(node):
        match node:
            case ast.Constant(value):
                return Number(float(value))
            case ast.Name(name):
                return Number(np.inf) if name == "inf" else Symbol(name)
            case ast.UnaryOp(ast.USub(), ast.Constant(value)):
                return Number(-float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return call("neg", build(operand))
            case ast.BinOp(left, operator, right):
                return call(_INFIX[type(operator)], build(left), build(right))
        return call(node.func.id, *map(build, node.args))

    return build(ast.parse(text.replace("^", "**"), mode="eval").body)


def stated(text):
    subject, word, rest = text.split(" ", 2)
    y, source = formula(subject), {"span": Span("spec.sr", 1, 1, 2, text), "text": text}
    names = tuple(re.split(", ", rest.partition(" ")[2]))
    match word:
        case ">" | ">=":
            return p.Within(y, formula(rest), None, word == ">", **source)
        case "<" | "<=":
            return p.Within(y, None, formula(rest), word == "<", **source)
        case "in":
            return p.Within(y, *map(formula, rest.split("..")), **source)
        case "increasing" | "decreasing":
            return p.Monotone(y, names[0], 1 if word == "increasing" else -1, **source)
        case "convex" | "concave":
            return p.Curved(y, names[0], 1 if word == "convex" else -1, **source)
        case "even" | "odd":
            return p.Parity(y, names[0], 1 if word == "even" else -1, **source)
        case "symmetric":
            return p.Symmetric(y, names, **source)
        case "depends":
            return p.Depends(y, names, **source)
        case "=":
            value, point = rest.split(" at ")
            pairs = (part.split(" = ") for part in point.split(", "))
            return p.ValueAt(y, formula(value), tuple((name, float(at)) for name, at in pairs), **source)
    value, _, name, _, to = rest.split()
    return p.Limit(y, None if value == "finite" else formula(value), name, float(to), **source)


def requirements(lines, ranges):
    """Ranges are written `x 0..1, z 1..inf`. The data cover the part of each that lies within 10 of zero."""
    parts = (part.split() for part in ranges.split(", "))
    ends = {name: tuple(map(float, text.split(".."))) for name, text in parts}
    data = {name: np.linspace(*np.clip([-10, 10], *pair), 15) for name, pair in ends.items()}
    return Requirements([stated(line) for line in lines], ends, data)


def filling(expr):
    return lambda subject: substitute(subject, {"y": expr})


def penalty(required, expr):
    count = len(required.points[next(iter(required.points))])
    rows = [evaluate(filling(expr)(e), required.points) for e in required.expressions]
    return required.violations(np.array([[np.broadcast_to(row, count) for row in rows]]))[0]


def random_formula(rng, depth, names=("x",)):
    if depth == 0 or rng.random() < 0.12:
        if rng.random() < 0.6:
            return Symbol(str(rng.choice(names)))
        return Number(float(rng.choice([1, 2, -1, 0.5, 3, rng.normal(), rng.normal()])))
    name = str(rng.choice(list("+-*/^" if rng.random() < 0.45 else OPERATORS)))
    return call(name, *(random_formula(rng, depth - 1, names) for _ in range(OPERATORS[name].arity)))
