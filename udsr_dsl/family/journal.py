"""Where a search leaves its checkpoints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from udsr_dsl.family.record import Record


class Journal:
    """This one keeps nothing. That of a saved run is a `Folder`."""

    saves = False

    def begin(self, *data: np.ndarray | Sequence[str] | None) -> Record | None:
        """Called once, with the numbers and labels that the search will see. Gives the last checkpoint.

        A resumed run is refused here if they are not the ones that it began with.
        """
        return None

    def due(self) -> bool:
        """Whether enough time has passed for another checkpoint."""
        return False

    def save(self, checkpoint: Record) -> None:
        """Replace the last checkpoint, atomically."""
