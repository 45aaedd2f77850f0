"""A kernel is loaded from the cache exactly when nothing that is compiled into it has changed."""

from typing import NamedTuple

import pytest

from udsr_dsl.numerics import random
from udsr_dsl.numerics.jit import helper, kernel

OFFSET = 1


def _shifted(x):
    return x + OFFSET


def _first(pair):
    return pair.a


def _from_elsewhere(x):
    return random.changed(x)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def run(function, argument):
    """The value, and whether the kernel came from the cache."""
    compiled = kernel(function)
    return compiled(argument), bool(compiled._cache_hits)


def test_a_changed_constant_is_compiled_again(monkeypatch):
    assert [run(_shifted, 1), run(_shifted, 1)] == [(2, False), (2, True)]
    monkeypatch.setitem(globals(), "OFFSET", 5)
    assert run(_shifted, 1) == (6, False)


def test_a_changed_helper_in_another_file_is_compiled_again(monkeypatch):
    for body, expected in [(lambda x: x + 1, 4), (lambda x: x * 5, 15)]:
        body.__module__, body.__qualname__ = random.__name__, "changed"
        monkeypatch.setattr(random, "changed", helper(body), raising=False)
        assert run(_from_elsewhere, 3) == (expected, False)


def test_reordered_fields_of_an_argument_are_compiled_again():
    for names, expected in [("ab", 1), ("ba", 2)]:
        pair = NamedTuple("Pair", [(name, int) for name in names])
        assert run(_first, pair(1, 2)) == (expected, False)


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").symlink_to(tmp_path / "nowhere" / "at all")
    assert [run(_shifted, 1), run(_shifted, 1)] == [(2, False), (2, False)]
