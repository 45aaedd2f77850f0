"""The components that a `pipeline` can name."""

from __future__ import annotations

from udsr_dsl.formulas.components.aif.component import Aif
from udsr_dsl.formulas.components.base import SearchComponent
from udsr_dsl.formulas.components.dsr.component import Dsr
from udsr_dsl.formulas.components.gp.component import Gp
from udsr_dsl.formulas.components.powers.component import Powers
from udsr_dsl.formulas.components.pretrained.component import Pretrained
from udsr_dsl.formulas.components.settle.component import Settle
from udsr_dsl.language.settings import Pipeline, is_optional

# In the order in which the loop calls them: the controller learns from what `gp` has added to the pool.
# Each name is also a field of `Pipeline`, which holds its settings.
KINDS: dict[str, type[SearchComponent]] = {
    "gp": Gp,
    "dsr": Dsr,
    "pretrained": Pretrained,
    "powers": Powers,
    "aif": Aif,
    "settle": Settle,
}


def kinds_in(pipeline: Pipeline) -> dict[str, type[SearchComponent]]:
    return {name: kind for name, kind in KINDS.items() if getattr(pipeline, name)}


def kinds_asked_for(pipeline: Pipeline) -> dict[str, type[SearchComponent]]:
    return {n: kind for n, kind in kinds_in(pipeline).items() if not is_optional(getattr(pipeline, n))}
