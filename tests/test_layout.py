"""Imports point one way, and what was released keeps its import path."""

import ast
import graphlib
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

import udsr_dsl

ROOT = Path(udsr_dsl.__file__).parent

# From the top down. Parts on one line do not import each other, and `*` is the files of the folder itself.
LAYERS = {
    "": [
        "__main__",
        "cli",
        "__init__ bench",
        "estimator editor",
        "api old_paths",
        "runs",
        "targets dynamics",
        "formulas kernels matrices",
        "family",
        "data",
        "language",
        "numerics",
        "expression",
        "units",
        "errors cache",
    ],
    "formulas": ["*", "results", "search", "components", "fitting", "properties space"],
    "language": ["digest", "spec", "binding", "checking", "syntax", "bound matrix_forms", "rules", "*"],
}


@cache
def module_of(dotted):
    """The file that a dotted name stands in, as the parts of its path."""
    parts = dotted.split(".")[1:]
    while parts and not ROOT.joinpath(*parts).with_suffix(".py").exists():
        parts.pop()
    return tuple(parts) or ("__init__",)


def imports_of(path):
    """Those inside functions and those for type checking count too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.fixture(scope="module")
def uses():
    """The files that each file imports."""
    return {
        path.relative_to(ROOT).with_suffix("").parts: {
            module_of(name) for name in imports_of(path) if name.startswith("udsr_dsl.")
        }
        for path in ROOT.rglob("*.py")
    }


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_down(package, uses):
    depth = {part: i for i, layer in enumerate(LAYERS[package]) for part in layer.split()}

    def part_of(module):
        if package and module[0] != package:
            return None
        part, *below = module[bool(package) :]
        return part if part in depth or below else "*"

    pairs = [(module, used) for module in uses for used in uses[module] if part_of(module) and part_of(used)]
    upward = [
        f"{'.'.join(module)} imports {'.'.join(used)}"
        for module, used in pairs
        if part_of(module) != part_of(used) and depth[part_of(module)] >= depth[part_of(used)]
    ]
    assert pairs
    assert not upward


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_there_is_no_cycle_among_folders_or_files(depth, uses):
    graph = {}
    for module, used in uses.items():
        graph.setdefault(module[:depth], set()).update(m[:depth] for m in used if m[:depth] != module[:depth])
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_reading_a_spec_loads_no_compiler():
    code = "import sys, udsr_dsl; udsr_dsl.compile('use udsr'); print(*{'numba', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


RELEASED = {
    "api": "SearchSpace Spec compile load load_result",
    "errors": "DataError SearchError SpecError UdsrError",
    "estimator": "UDSRRegressor",
    "results.result": "Model Result",
}


@pytest.mark.parametrize("old", RELEASED)
def test_a_public_name_is_still_where_it_was_defined(old):
    for name in RELEASED[old].split():
        assert getattr(import_module(f"udsr_dsl.{old}"), name) is getattr(udsr_dsl, name)


def test_the_results_of_the_other_families_keep_their_paths():
    from udsr_dsl.gaussian_process.result import KernelResult
    from udsr_dsl.matrix.result import MatrixResult

    tests = Path(__file__).parent
    assert isinstance(udsr_dsl.load_result(tests / "kernels" / "saved_run"), KernelResult)
    assert isinstance(udsr_dsl.load_result(tests / "matrices" / "format1"), MatrixResult)
