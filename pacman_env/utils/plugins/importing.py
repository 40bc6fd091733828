"""Import users' files so that each gets the modules beside it, although `sys.modules` has one entry per name.

A module keeps its plain name if `import` finds that same file, so pickles and the user's own imports work as usual.
If the name belongs to another module, it is imported into a private package for its directory. Wrappers around
`__import__` and `importlib.import_module` redirect the imports of users' modules, including those inside functions.
The wrappers are installed when the first user's file is imported, and pass other modules' imports on unchanged.
"""

import builtins
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from pacman_env.utils.dependencies import find_module_file, list_defined_names, list_used_names, split_import_path
from pacman_env.utils.errors import PACKAGES, wrap_user_errors
from pacman_env.utils.plugins.locations import find_top_level_paths, get_module_file, is_installed, is_library_path
from pacman_env.utils.plugins.references import SESSION
from pacman_env.utils.seeds import SeedStream, seed_global_rngs, seed_newly_imported_torch

_PRIVATE_PREFIX = "_user_code_"


class ImportRoot:
    """A directory whose modules import each other.

    Attributes:
        directory: The resolved path.
        is_appended: Whether it is on `sys.path` only because a file in it was named.
        package: The name of its private package.
    """

    def __init__(self, directory: Path, *, is_appended: bool) -> None:
        self.directory = directory
        self.is_appended = is_appended
        self.package = _PRIVATE_PREFIX + hashlib.sha256(os.fsencode(directory)).hexdigest()[:8]
        # By importing file and top-level name: the key in `sys.modules`, and the module that it had.
        self._resolved_names: dict[tuple[str, str], tuple[str, ModuleType | None]] = {}
        spec = ModuleSpec(self.package, None, is_package=True)
        spec.submodule_search_locations = [str(directory)]
        sys.modules[self.package] = importlib.util.module_from_spec(spec)
        cloudpickle.register_pickle_by_value(sys.modules[self.package])  # another process may not know this root

    def resolve_name(self, name: str, importer_globals: Mapping[str, Any]) -> str:
        """Resolve an absolute import in one of this root's modules.

        Args:
            name: The dotted name in the import statement.
            importer_globals: The globals of the importing module.

        Returns:
            The name of the module in `sys.modules`.

        Raises:
            ModuleNotFoundError: If only another user's directory has the module.
        """
        top_level, dot, submodule = name.partition(".")
        cache_key = (importer_globals["__file__"], top_level)
        resolved_name, module = self._resolved_names.get(cache_key, ("", None))
        if module is None or sys.modules.get(resolved_name) is not module:
            resolved_name = self._resolve_top_level(top_level, importer_globals)
            self._resolved_names[cache_key] = (resolved_name, sys.modules.get(resolved_name))
        return f"{resolved_name}{dot}{submodule}"

    def is_shadowed(self, top_level: str) -> bool:
        """Return whether the module `top_level` is in this directory, but `import` finds another user's or none."""
        file = find_module_file(self.directory, top_level)
        if file is None or top_level == SESSION or is_installed(top_level):
            return False
        if f"{self.package}.{top_level}" in sys.modules:
            return True
        local_path = file.parent if file.name == "__init__.py" else file
        return find_top_level_paths(top_level)[:1] != [local_path.resolve()]

    def _resolve_top_level(self, top_level: str, importer_globals: Mapping[str, Any]) -> str:
        importer_file = importer_globals["__file__"]
        importer_package = importer_globals.get("__package__") or ""
        plain_package = _strip_private_package(importer_package)
        if plain_package and self._is_sibling(top_level, plain_package):
            if importer_file in _remote_roots:
                return f"{self.package}.{plain_package}.{top_level}"
            return f"{importer_package}.{top_level}"
        return f"{self.package}.{top_level}" if self._is_private(top_level, Path(importer_file)) else top_level

    def _is_sibling(self, top_level: str, package: str) -> bool:
        """Whether the name is a module in the importer's package, as it would be if the importer ran as a script.

        Editors add an `__init__.py` to directories whose files are not written as a package.
        """
        if find_module_file(self.directory, f"{package}.{top_level}") is None or is_installed(top_level):
            return False
        paths = find_top_level_paths(top_level)
        if not paths:
            return True
        directory = paths[0].parent
        return directory != self.directory and (directory in roots or directory == Path.cwd().resolve())

    def _is_private(self, top_level: str, importer_file: Path) -> bool:
        if self.is_shadowed(top_level):
            return True
        paths = find_top_level_paths(top_level)
        if paths and paths[0].parent == self.directory:
            return False
        # The name is installed, or is a directory without __init__.py. The attributes that the importer uses decide,
        # so that a helper named random.py is found, but an unrelated random.py does not hide the standard module.
        local_path = find_module_file(self.directory, top_level) or self.directory / top_level
        is_candidate = local_path.exists() and local_path != importer_file
        if is_candidate and (not paths or list_used_names(importer_file, top_level) & list_defined_names(local_path)):
            return True
        if paths and _is_in_appended_root(paths[0]) and not is_installed(top_level):
            raise ModuleNotFoundError(f"No module named {top_level!r} in {self.directory}", name=top_level)
        return False


class _Exposure(NamedTuple):
    """The state of an `expose_private_modules` block."""

    root: ImportRoot
    replaced_modules: dict[str, ModuleType | None]  # the previous entries of `sys.modules`


roots: dict[Path, ImportRoot] = {}
imported_files: set[Path] = set()  # the arguments of `import_file`
_remote_roots: dict[str, ImportRoot] = {}  # by the `__file__` that a module has on the machine that sent it
_exposure: ContextVar[_Exposure | None] = ContextVar("exposure", default=None)
_original_import = builtins.__import__
_original_import_module = importlib.import_module


def import_file(file: Path) -> ModuleType:
    """Import a user's file, with the global generators seeded. A file that is already imported is not run again.

    Args:
        file: The resolved path.

    Returns:
        The module.

    Raises:
        UserCodeError: If the import fails.
    """
    directory, name = split_import_path(file)
    root = add_root(directory)
    imported_files.add(file)
    private_name = f"{root.package}.{name}"
    if "." in file.stem:  # as in agent.v2.py, which `import` cannot name
        private_name = f"{root.package}.{file.stem.replace('.', '_')}"
    for candidate_name in (private_name, name):
        if get_module_file(sys.modules.get(candidate_name)) == file:
            return sys.modules[candidate_name]
    importlib.invalidate_caches()
    top_level_paths = find_top_level_paths(name)
    has_plain_name = bool(top_level_paths) and top_level_paths[0].parent == directory
    with wrap_user_errors(f"cannot load {file}"), seed_global_rngs(0, SeedStream.IMPORT), _expose_root(root):
        if find_module_file(directory, name) == file:
            return _original_import_module(name if has_plain_name else private_name)
        return _execute_file(private_name, file)


def add_root(directory: Path, *, is_appended: bool = False) -> ImportRoot:
    """Register an import root, add it to `sys.path`, and install the import wrappers.

    Args:
        directory: The resolved path.
        is_appended: True sets `ImportRoot.is_appended` even in a worker, which inherits its parent's `sys.path`.

    Returns:
        The new or existing root.
    """
    if directory not in roots:
        _register_root(directory, is_appended=is_appended or _count_path_entries(directory) == 0)
    if str(directory) not in sys.path:
        sys.path.append(str(directory))  # last, so that a user's agents.py does not hide the package
    return roots[directory]


def add_remote_root(directory: Path, original_files: Sequence[str]) -> None:
    """Make the functions that were pickled by value from `original_files` import their helpers from `directory`."""
    root = roots.get(directory) or _register_root(directory, is_appended=False)
    _remote_roots.update(dict.fromkeys(original_files, root))
    _find_root.cache_clear()


def get_root(module_globals: Mapping[str, Any] | None) -> ImportRoot | None:
    """Return the import root of the user's module that has `module_globals`, or None for any other module."""
    if not isinstance(module_globals, dict):
        return None
    file = module_globals.get("__file__")
    name = module_globals.get("__name__")
    return _find_root(file, name) if isinstance(file, str) and isinstance(name, str) else None


@contextmanager
def expose_private_modules(definition: object) -> Iterator[None]:
    """Let `pickle` find the private modules beside the function or class `definition` under their plain names."""
    module = sys.modules.get(getattr(definition, "__module__", ""))
    with _expose_root(get_root(vars(module)) if module else None):
        yield


@contextmanager
def _expose_root(root: ImportRoot | None) -> Iterator[None]:
    replaced_modules: dict[str, ModuleType | None] = {}
    token = _exposure.set(_Exposure(root, replaced_modules) if root else None)
    try:
        yield
    finally:
        _exposure.reset(token)
        for name, module in replaced_modules.items():
            sys.modules.pop(name, None)
            if module:
                sys.modules[name] = module


def _register_root(directory: Path, *, is_appended: bool) -> ImportRoot:
    global _original_import
    if not roots:
        _original_import = builtins.__import__
        vars(builtins)["__import__"] = _import
        vars(importlib)["import_module"] = _import_module
    roots[directory] = ImportRoot(directory, is_appended=is_appended)
    _find_root.cache_clear()
    return roots[directory]


@wraps(builtins.__import__)
def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    # The C API, which pickle uses, passes an empty list and then reads `sys.modules[name]` itself.
    is_from_c_api = fromlist == []
    if is_from_c_api and (exposure := _exposure.get()) and exposure.root.is_shadowed(name.partition(".")[0]):
        return _bind_plain_name(name, exposure)
    importer_globals = _get_caller_globals() if globals is None else globals
    root = get_root(importer_globals)
    if root is None:
        return _original_import(name, globals, locals, fromlist, level)
    if level and importer_globals["__file__"] in _remote_roots:
        absolute_name = importlib.util.resolve_name("." * level + name, importer_globals["__package__"])
        name = _strip_private_package(absolute_name)
        level = 0
    resolved_name = name if level or is_from_c_api else root.resolve_name(name, importer_globals)
    had_torch = "torch" in sys.modules
    module = _original_import(resolved_name, globals, locals, fromlist, level)
    if not had_torch:
        seed_newly_imported_torch()
    if resolved_name != name and not fromlist:  # `import a.b` binds a, and not the package that a resolved into
        return sys.modules[resolved_name.rsplit(".", name.count("."))[0]]
    return module


@wraps(importlib.import_module)
def _import_module(name: str, package: str | None = None) -> ModuleType:
    importer_globals = _get_caller_globals()
    if not name.startswith(".") and (root := get_root(importer_globals)):
        name = root.resolve_name(name, importer_globals)
    return _original_import_module(name, package)


def _get_caller_globals() -> dict[str, Any]:
    """Return the globals of the wrapper's caller. C code, such as `atexit`, has no frame."""
    frame = sys._getframe(1).f_back
    return frame.f_globals if frame else {}


def _bind_plain_name(name: str, exposure: _Exposure) -> ModuleType:
    module = _original_import_module(f"{exposure.root.package}.{name}")
    exposure.replaced_modules.setdefault(name, sys.modules.get(name))
    sys.modules[name] = module
    return module


@cache
def _find_root(file: str, module_name: str) -> ImportRoot | None:
    """The module's name must lead from the root to the file, which excludes a virtual environment under the root."""
    if file in _remote_roots:
        return _remote_roots[file]
    if module_name.partition(".")[0] in (*PACKAGES, SESSION):
        return None
    path = Path(file)
    depth = _strip_private_package(module_name).count(".")
    if path.stem == "__init__":
        depth += 1
    if depth >= len(path.parents):
        return None
    root = roots.get(_resolve_directory(path.parents[depth]))
    # Naming one file in site-packages by its path must not make every library a user's module.
    return None if root is None or is_library_path(root.directory) else root


@cache
def _resolve_directory(directory: Path) -> Path:
    return directory.resolve()


def _strip_private_package(name: str) -> str:
    return name.partition(".")[2] if name.startswith(_PRIVATE_PREFIX) else name


def _count_path_entries(directory: Path) -> int:
    return sum(Path(entry).resolve() == directory for entry in sys.path)


def _is_in_appended_root(path: Path) -> bool:
    """Whether `path` is importable only because `add_root` added its directory to `sys.path`."""
    root = roots.get(path.parent)
    return root is not None and root.is_appended and _count_path_entries(root.directory) <= 1


def _execute_file(name: str, file: Path) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
