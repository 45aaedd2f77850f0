"""The parts of the pipeline that a spec turns off, for `udsr check` and for the notes of a run."""

from __future__ import annotations

from udsr_dsl.formulas.search.registry import kinds_asked_for
from udsr_dsl.formulas.space.space import Space


def turned_off(space: Space, rows: int | None) -> list[tuple[str, str]]:
    """Each part, and why. Without data, `rows` is None."""
    spec, kinds = space.spec, kinds_asked_for(space.spec.pipeline)
    if not spec.holes:
        return [("The search", "the model has no holes, and is fitted from many starts")]
    off = {f"`{name}`": why for name, kind in kinds.items() if (why := kind.obstacle(spec, rows))}
    if listed := space.census(thin=False).expressions:
        idle = [f"`{name}`" for name, kind in kinds.items() if not kind.has_subsearches]
        idle = [name for name in idle if name not in off]
        count = f"{listed.size:,} expression{'s' * (listed.size != 1)}"
        what = "Sampling" + f", with {', '.join(idle)}," * bool(idle)
        off[what] = f"the space holds only {count}, so all are scored"
    return list(off.items())
