"""What `numerics/compiler.py` and `cache.py` assume of numba's private parts. A new numba must pass this."""

import inspect
import re

import numba
import pytest
from numba.core import config
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher, cpu_target

from udsr_dsl.numerics.jit import helper, inlined, keep_apart, kernel

CODEGEN = cpu_target.target_context.codegen()
LIBRARY, DISPATCHER = JITCodeLibrary(CODEGEN, "empty"), CPUDispatcher(lambda: None)

# Each with the parameters that we pass or receive, or None for an attribute.
PRIVATE = [
    (LIBRARY, "_optimize_functions", 1),
    (LIBRARY, "_optimize_final_module", 0),
    (LIBRARY, "_get_module_for_linking", 0),
    (LIBRARY, "finalize", 0),
    (LIBRARY, "enable_object_caching", 0),
    *((LIBRARY, name, None) for name in ("_codegen", "_final_module", "_finalized", "_linking_libraries")),
    (CODEGEN, "_pass_builder", 0),
    (CODEGEN, "_data_layout", None),
    (CODEGEN, "magic_tuple", 0),
    (CODEGEN, "set_env", 2),
    (DISPATCHER, "_cache", None),
    (DISPATCHER, "compile", 1),
    (DISPATCHER, "get_call_template", 2),
    (NullCache(), "load_overload", 2),
    (NullCache(), "save_overload", 2),
    (CompileResult, "_reduce", 1),
    (CompileResult, "_rebuild", 10),
    (cpu_target.options, "_nrt", None),
    (numba.extending.intrinsic(lambda context: None), "_defn", None),
]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize(("owner", "name", "count"), PRIVATE, ids=[name for _, name, _ in PRIVATE])
def test_numba_still_has_the_private_part(owner, name, count):
    assert hasattr(owner, name), f"numba {numba.__version__} has no {name}, on which udsr_dsl.numerics relies"
    if count is not None:
        inspect.signature(getattr(owner, name)).bind(*range(count))


def layered():
    """New each time, since a function is compiled once. `low` is called from two depths."""

    @inlined
    def low(x, step):
        return max(x, 0) + step

    @helper
    def middle(x):
        keep_apart()
        return low(x, 1) * low(x, 2)

    return low, middle, kernel(lambda x: middle(x) + low(x, 3))


def test_a_helper_is_typed_once_and_becomes_machine_code_only_within_a_kernel():
    low, middle, whole = layered()
    assert whole(4) == 37
    assert len(low.signatures) == 1
    assert not [one for f in (low, middle) for one in f.overloads.values() if one.library._compiled]
    code = whole.inspect_llvm(whole.signatures[0])
    assert re.findall(r"define internal .*?(low|middle)", code) == ["middle"]
    assert "NRT_incref" not in code


def test_kernels_compile_although_the_users_jit_is_switched_off(monkeypatch):
    monkeypatch.setattr(config, "DISABLE_JIT", 1)
    *_, whole = layered()
    assert (whole(4), len(whole.signatures), config.DISABLE_JIT) == (37, 1, 1)
