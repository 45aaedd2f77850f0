"""Telling the user why a first run is slow."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager

from numba.core import event

from udsr_dsl.numerics.cache import cache_folder


class _FirstCompile(event.Listener):
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            kept = cache_folder()
            notice = f"udsr: compiling the search, once; it can take a few minutes, and is kept in {kept}"
            print(notice, file=sys.stderr, flush=True)
        self.announced = True

    def on_end(self, _: object) -> None:
        pass


def compile_notice() -> AbstractContextManager[None]:
    """Say so, once, if anything inside has to be compiled because the cache lacks it."""
    return event.install_listener("numba:compile", _FirstCompile())
