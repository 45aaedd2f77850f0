"""Small libraries, and random rules over them."""

from plain_trees import ARITY, DEFS

# Each has the inputs x and z besides, and comes with a length up to which it can be enumerated.
LIBRARIES = {
    "fitted": ("+ sin exp log CONST LINEAR", 5),
    "defs": ("mix hill om CONST", 6),
    "wide": ("mix * 1", 7),
    "unary": ("neg square sqrt cos", 5),
    "binary": ("- / ^", 7),
}


def spec_text(library, rules=(), more=""):
    lines = "\n".join(rules)
    return (
        f"data {{ target y; input x, z }}{DEFS}library {{ {library} }}\nconstraints {{\n{lines}\n}}\n{more}"
    )


def random_rules(rng, library, longest):
    """A length, then one to four rules of any kind."""
    names = [*library.split(), "x", "z"]
    operators = [name for name in names if name in ARITY]

    def side(pool=names, sets=("inputs", "unary", "binary")):
        if rng.random() < 0.15:
            return rng.choice(sets)
        return ", ".join(rng.sample(pool, rng.choice([1, 1, 2])))

    def outer():
        return side(operators, ("trig", "unary", "binary"))

    def depth():
        low = rng.randint(1, 4)
        return f"depth {low}..{low + rng.randint(0, 2)}"

    kinds = [
        depth,
        lambda: f"at most {rng.randint(0, 2)} {side()}",
        lambda: f"at least {rng.randint(1, 3)} {side()}",
        lambda: f"exactly {rng.randint(0, 3)} {side()}",
        lambda: f"no nested {outer()}",
        lambda: f"no {side()} under {outer()}",
        lambda: f"no {side()} directly under {outer()}",
        lambda: f"no {side()} beside {side()}",
        lambda: f"{side()} only under {outer()}",
        lambda: f"only {side()}, {rng.choice(names)} under {outer()}",
        lambda: f"exclusive {', '.join(rng.sample(names, rng.randint(2, 3)))}",
        lambda: f"invertible above {side()}",
        lambda: "no inverse pairs",
        lambda: "no constant operands",
    ]
    chosen = rng.choices(kinds, k=rng.randint(1, 4))
    rules = [kind() for i, kind in enumerate(chosen) if kind is not depth or depth not in chosen[:i]]
    return [f"length {rng.choice([1, 1, 2, 4])}..{longest}", *rules]
