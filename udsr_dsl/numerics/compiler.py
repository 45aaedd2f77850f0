"""numba's compiler, made to optimise each kernel once, as a whole.

Left alone, numba optimises every function together with all that it calls, and turns that into machine code.
A helper ten calls deep is then compiled ten times. Here a helper stays intermediate code until a kernel
links it. This relies on numba's inner workings, which tests/numerics/test_compiler.py holds.
"""

from __future__ import annotations

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only take values out of memory, which leaves a fraction of the code to link."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _HelperLibrary(_Library):
    """It has no machine code, and so no address at which to keep a Python environment."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        module = self._final_module
        own = {function.name for function in module.functions if not function.is_declaration}
        for library in _callers_first(self)[1:]:  # the linker drops what nothing calls yet
            module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if function.name in own:
                function.add_function_attribute("noinline")  # or its wrapper would be a second copy
            elif not function.is_declaration:
                function.linkage = "internal"
        self._linking_libraries.clear()
        super().finalize()

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


def _callers_first(root: Any) -> list[Any]:
    finished: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library not in finished:
            for called in library._linking_libraries:
                visit(called)
            finished[library] = None

    visit(root)
    return [*reversed(finished)]


class WholeKernels(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class Compiled(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """Kernels cannot run as Python, so NUMBA_DISABLE_JIT holds only for the user's own functions.

        Compiling makes millions of objects that stay, which the cycle collector would walk again and again.
        """
        disabled, collecting, config.DISABLE_JIT = config.DISABLE_JIT, gc.isenabled(), False
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            config.DISABLE_JIT = disabled
            if collecting:
                gc.enable()

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Or else a helper is compiled again for each literal argument and each width of integer."""
        return super().get_call_template(tuple(map(_widened, arguments)), keywords)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind
