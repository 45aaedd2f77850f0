"""What the search loop asks of a component. Each overrides the few methods that concern it."""

from __future__ import annotations

from typing import Any, ClassVar

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.context import Context
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.language.bound import BoundSpec


def odds_of(share: float) -> float:
    return share / max(1e-9, 1 - share)


class SearchComponent:
    """A search goes in turns. A component may claim one, and the rest are shared out by `odds` and by merit.

    A turn that no component gets is a round. There one batch is sampled and scored, and each component
    refines it. Every method that has a turn may end the search by raising `Finished`.
    """

    on_every_island: ClassVar[bool] = False  # or else on the first alone. Without any, there is only one.
    epoch_factor: ClassVar[float] = 1  # how much longer an epoch should be, if a new one costs it much
    # It searches derived problems: it counts its own `evaluations`, and goes on when the space is exhausted.
    has_subsearches: ClassVar[bool] = False
    starts_slowly: ClassVar[bool] = False  # its turns need a library that the opening does without
    evaluations = 0

    def __init__(self, context: Context, settings: Any) -> None:
        """`settings` are those of its line in `pipeline`, and `context.before` holds what it last saved."""
        self.context = context

    @staticmethod
    def obstacle(spec: BoundSpec, rows: int | None) -> str | None:
        """Why it cannot run on this spec, in words. Without data, `rows` is None."""
        return None

    def load_kernels(self) -> None:
        """Call each of its kernels once, so that compiling it, or reading the cache, is not search time."""

    def load_libraries(self) -> None:
        """Set up what is slow to import. It is called before each round, once the opening is over."""

    @property
    def opening(self) -> bool:
        """Whether it keeps the search going, for now, without the others' libraries."""
        return False

    def begin(self) -> None:
        """Before the first turn."""

    def claims_turn(self, opening: bool) -> bool:
        """Whether it must have the next turn, out of line. `opening` is true while any component is."""
        return False

    @property
    def odds(self) -> float:
        """Its work beside that of the rounds, while neither achieves more. With 0 it wants no turn now."""
        return 0.0

    def take_turn(self) -> None:
        raise NotImplementedError

    def sample(self, count: int) -> Population | None:
        """The batch of a round. If no component has one, it is drawn from the priors."""
        return None

    def refine(self, pool: Scored) -> Scored:
        """Add to the pool of a round, or learn from it."""
        return pool

    def after_turn(self, own: bool, spent: int, improved: bool) -> None:
        """After each turn on the problem itself: whether it was this component's, and what came of it."""

    def finish(self) -> None:
        """Hand the archive anything that is still to be reviewed, since the search is ending."""

    def save(self, state: SearchState) -> SearchState:
        """Add what it needs in order to go on in a new search."""
        return state

    def close(self) -> None:
        """Release any threads."""
