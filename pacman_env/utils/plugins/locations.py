"""Find where a module is, and whether it is installed, without importing it."""

import importlib.util
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType

from pacman_env.utils.errors import PACKAGES
from pacman_env.utils.plugins.references import SESSION


def get_module_file(module: ModuleType | None) -> Path | None:
    """Return the resolved `__file__` of `module`, or None. It does not call a lazy module's `__getattr__`."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file).resolve() if isinstance(file, str) else None


def find_top_level_paths(module_name: str) -> list[Path]:
    """Return the file or directories that `import` would use for the first part of the dotted `module_name`.

    The result is empty if there is no such module. For a built-in or frozen module, it is a path in the standard
    library's directory that need not exist.
    """
    top_level = module_name.partition(".")[0]
    try:
        spec = importlib.util.find_spec(top_level)
    except ImportError, ValueError:
        return []
    if spec is None:
        return []
    if spec.origin in ("built-in", "frozen"):
        return [_get_stdlib_directory() / top_level]
    paths = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(path).resolve() for path in paths if path]


def find_importable_file(module_name: str) -> Path | None:
    """Return the source file of `module_name` on the import path or under the working directory, or None."""
    top_level, *submodules = module_name.split(".")
    for top_level_path in find_top_level_paths(module_name) or [Path(top_level).resolve()]:
        path = top_level_path.joinpath(*submodules)
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return file
    return None


def is_installed(module_name: str) -> bool:
    """Return whether `module_name` is in this project, the standard library or site-packages."""
    top_level = module_name.partition(".")[0]
    if module_name.endswith(".py") or SESSION in module_name.split("."):  # importing a package's __main__ runs it
        return False
    if top_level in PACKAGES:
        return True
    paths = find_top_level_paths(module_name)
    return bool(paths) and is_library_path(paths[0])


def is_library_path(path: Path) -> bool:
    """Return whether the resolved `path` is in the standard library or in site-packages."""
    return any(map(path.is_relative_to, _list_library_directories()))


@cache
def _get_stdlib_directory() -> Path:
    return Path(sysconfig.get_path("stdlib")).resolve()


@cache
def _list_library_directories() -> list[Path]:
    # On Windows the list includes the environment's root, which after `python -m venv .` contains the user's files.
    site_directories = [directory for directory in site.getsitepackages() if directory not in site.PREFIXES]
    directories: list[Path | str] = [_get_stdlib_directory(), *site_directories, site.getusersitepackages()]
    if sys.platform == "win32":
        directories.append(Path(sys.base_prefix, "DLLs"))
    return [Path(directory).resolve() for directory in directories]
