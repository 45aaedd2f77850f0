"""The equations of several targets as one formula, `[a] * (model of a) + [b] * (model of b)`.

The targets' rows follow each other, and the column `[a]` is 0 on all but those of `a`. Where targets were
measured at different points, the model of `a` reads `x[a]` for `x`, which stays in its domain on all rows.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import reduce

from udsr_dsl.expression.tree import Apply, Expr, Symbol, call, inputs_of, substitute


def selector(target: str) -> str:
    """No spec can write such a name."""
    return f"[{target}]"


def stacked(models: Mapping[str, Expr]) -> Expr:
    terms = [call("*", Symbol(selector(target)), model) for target, model in models.items()]
    return reduce(lambda total, term: call("+", total, term), terms)


def branches(skeleton: Expr) -> dict[str, Expr]:
    """Each target's term, with its selector. The formula of a single target has none."""
    match skeleton:
        case Apply("*", (Symbol(name), _)) if name.startswith("["):
            return {name[1:-1]: skeleton}
        case Apply("+", (rest, last)) if found := branches(last):
            return branches(rest) | found
    return {}


def readable(text: str) -> str:
    """A stacked formula's text as its models, one after the other."""
    return re.sub(r"\[\w+\]\*", "", text.replace(" + [", "; ["))


def models_in(skeleton: Expr, target: str) -> dict[str, Expr]:
    """What stands for each target, over the inputs themselves. For a single `target` that is all of it."""
    models = {}
    for name, term in branches(skeleton).items():
        assert isinstance(term, Apply)
        model = term.args[1]
        models[name] = substitute(
            model, {x: Symbol(x.removesuffix(selector(name))) for x in inputs_of(model)}
        )
    return models or {target: skeleton}
