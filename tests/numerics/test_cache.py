"""A kernel is loaded from the cache exactly when nothing that is compiled into it has changed."""

import errno
from pathlib import Path
from typing import NamedTuple

import pytest
from numba.core.codegen import JITCPUCodegen

from udsr_dsl.numerics import random
from udsr_dsl.numerics.cache import is_worth_compiling_elsewhere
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
    assert not is_worth_compiling_elsewhere(kernel(_shifted))


def test_a_full_disk_is_left_without_half_a_file(tmp_path, monkeypatch):
    def write_some(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_some)
    assert run(_shifted, 1) == (2, False)
    assert not any((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    "damaged",
    [lambda code: b"", lambda code: code[:-9], lambda code: code[:999] + bytes(200) + code[1199:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_file_is_replaced(tmp_path, damaged):
    run(_shifted, 1)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damaged(file.read_bytes()))
    assert [run(_shifted, 1), run(_shifted, 1)] == [(2, False), (2, True)]


def test_two_kinds_of_processor_share_a_folder_but_no_code(monkeypatch):
    run(_shifted, 1)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(JITCPUCodegen, "_get_host_cpu_name", lambda _: "another")
        assert is_worth_compiling_elsewhere(kernel(_shifted))
        assert run(_shifted, 1) == (2, False)
    assert not is_worth_compiling_elsewhere(kernel(_shifted))
    assert run(_shifted, 1) == (2, True)
