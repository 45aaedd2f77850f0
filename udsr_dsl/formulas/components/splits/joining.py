"""Ways to make one formula of the laws on the two sides of a cut, or to put a switch into one law."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from udsr_dsl.expression.tree import Apply, Expr, Number, parsed, replaced, substitute, walk
from udsr_dsl.formulas.components.splits.cuts import Cut
from udsr_dsl.formulas.fitting.formula import Formula, new_number

# `f` and `g` are the laws below and above the threshold `c` on the axis `x`. `a` is a new number, and `y` the
# target at the cut. `f(u)` has `u` in the place of the axis.
LINE = "y + a*x"
ADDED = (  # jumps, and kinks. Those in one group do much the same.
    ("f + a*step(x - c)", "f + a*sign(x - c)"),
    ("f + a*min(x, c)", "f + a*max(x - c, 0)", "f + a*((x - c)*step(x - c))"),
)
OF_ONE_LAW = (
    *ADDED[0],
    *ADDED[1],
    "f + a*max(x, c)",
    "f + a*max(c - x, 0)",
    "f*step(x - c)",
    "f*step(c - x)",
    "f*sign(x - c)",
    "f*(1 + a*step(x - c))",
    "f*(1 + a*sign(x - c))",
    "f(min(x, c))",
    "f(max(x, c))",
    "min(f, y)",
    "max(f, y)",
)
OF_TWO_LAWS = (
    "f*(1 - step(x - c)) + g*step(x - c)",
    "f + (g - f)*step(x - c)",
    "(f + g + (g - f)*sign(x - c))/2",
    "min(f, g)",
    "max(f, g)",
)


def joined(
    patterns: Collection[str], names: Collection[str], cut: Cut, level: float, *laws: Formula
) -> Iterator[Formula]:
    """By each pattern whose switches are among the `names`. A number that stands twice is still one."""
    values: dict[str, float] = {}
    parts: dict[str, Expr] = {"x": cut.axis}
    for letter, law in zip("fg", laws, strict=False):
        parts[letter] = substitute(law.expr, {name: new_number(values, x) for name, x in law.values.items()})
    parts |= {name: new_number(values, x) for name, x in {"c": cut.place, "a": 0.0, "y": level}.items()}

    def built(node: Expr) -> Expr:
        if not isinstance(node, Apply):
            return node if isinstance(node, Number) else parts[node.name]
        args = tuple(map(built, node.args))
        return replaced(parts["f"], {cut.axis: args[0]}) if node.name == "f" else Apply(node.name, args)

    for pattern in map(parsed, patterns):
        called = {node.name for node in walk(pattern) if isinstance(node, Apply) and node.name.isalpha()}
        if called <= {"f", *names}:
            yield Formula(built(pattern), values).trimmed()
