"""Compiler pipelines that optimize each kernel once, as one LLVM module with all its helpers.

By default, numba optimizes each helper and generates its machine code, and repeats both within each caller. A helper
never runs on its own, so these pipelines defer both steps to the kernel.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, typed_passes, untyped_passes

# These handle closures, `with` blocks and array expressions, which the project's compiled code does not use.
_SKIPPED_PASSES = (untyped_passes.InlineClosureLikes, untyped_passes.WithLifting, typed_passes.NopythonRewrites)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Run only the passes that make `module` faster to link."""
        module.data_layout = self._codegen._data_layout
        pass_manager = binding.create_new_module_pass_manager()
        pass_manager.add_sroa_pass()
        pass_manager.add_simplify_cfg_pass()
        pass_manager.run(module, self._codegen._pass_builder())


class _HelperLibrary(_Library):
    _finalized: bool

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Return the helper linked with its transitive callees. Each is linked once, instead of once per caller."""
        libraries: list[Any] = [self]
        for library in libraries:
            if isinstance(library, _HelperLibrary):
                callees = dict.fromkeys(library._linking_libraries)
                libraries += [callee for callee in callees if callee not in libraries]
        module = self._final_module.clone()
        for library in libraries[1:]:
            if isinstance(library, _HelperLibrary):
                module.link_in(library._final_module, preserve=True)
        for library in libraries[1:]:
            if not isinstance(library, _HelperLibrary):
                module.link_in(library._get_module_for_linking(), preserve=True)
        _change_linkage(module, binding.Linkage.external, binding.Linkage.linkonce_odr)
        return module

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_arguments: Any) -> None:
        """Do nothing. Numba calls this on `codegen` to patch machine code, which a helper does not have."""


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Give the kernel's helpers internal linkage, and optimize the module.

        A helper's symbol name encodes its record types by the order in which the process first used them. Kernels
        cached by different processes can therefore define one symbol with different code. With shared linkage, the
        kernel loaded second would call the helper of the first.
        """
        _change_linkage(self._final_module, binding.Linkage.linkonce_odr, binding.Linkage.internal)
        pass_manager, pass_builder = self._codegen._module_pass_manager()
        pass_manager.run(self._final_module, pass_builder)


def _change_linkage(module: Any, old_linkage: Any, new_linkage: Any) -> None:
    for function in module.functions:
        if function.linkage == old_linkage and not function.is_declaration:
            function.linkage = new_linkage


class HelperCompiler(compiler.Compiler):
    """The pipeline for a function that only compiled code calls."""

    library_class: type = _HelperLibrary

    def define_pipelines(self) -> list[Any]:
        """Return numba's default pipeline without `_SKIPPED_PASSES`."""
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(cls, description) for cls, description in pipeline.passes if cls not in _SKIPPED_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(HelperCompiler):
    """The pipeline for a function that Python calls."""

    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Compile `function` with garbage collection disabled, as collecting would take a tenth of the compile time."""
        was_gc_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_gc_enabled:
                gc.enable()
