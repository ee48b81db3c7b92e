"""numba's compiler, less the work that a kernel has no use for.

numba optimises each function three times and turns it into machine code, and then does so again
in each of its callers. Here a helper stays as LLVM's input, and a kernel is optimised once, with
its helpers inside it.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler, registry, typed_passes, types, untyped_passes

_NEEDLESS = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)
"""The slow passes for comprehensions and whole-array expressions, which would allocate."""


class _Helper(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a function that only kernels call. It is never optimised or run by itself."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)
    """numba would write Python objects into its machine code, and it has none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Kernel(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a kernel, and of the wrapper through which Python calls it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        if module.name == "wrapper":  # long, and run once a call
            for function in module.functions:
                if not function.is_declaration:
                    function.add_function_attribute("noinline")
                    function.add_function_attribute("optnone")

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """The pipeline of kernels and their helpers."""

    def define_pipelines(self) -> list[Any]:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        kind = _Helper if self.state.flags.no_cpython_wrapper else _Kernel
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # the compiler makes so many objects that collecting takes an eighth of it
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    """A function, with its compiled form for each tuple of argument types."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """One compile serves every constant that kernels pass. LLVM folds it after inlining."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def _compilation_chain_init_hook(self) -> None:
        """numba's would search all installed packages for extensions, even to load a kernel."""
