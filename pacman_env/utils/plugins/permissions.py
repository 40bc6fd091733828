"""Decide which code a stored file may load: this project's plug-ins, registered entry points, and trusted code."""

import hashlib
import importlib
import os
import re
from contextlib import suppress
from pathlib import Path

from pacman_env.utils.dependencies import list_parent_names
from pacman_env.utils.errors import PACKAGES, InputError, quote_argument, select_wording
from pacman_env.utils.files import AnyPath, write_file
from pacman_env.utils.plugins.locations import find_importable_file, is_installed
from pacman_env.utils.plugins.references import DOTTED_NAME, split_reference

TRUST_VARIABLE = "PACMAN_EVOLUTION_TRUST"
_ENTRY_POINT_PREFIX = "pacman_evolution."
_EXTENSION_POINTS = frozenset({"Archive", "Domain", "Emitter", "Method"})  # the base classes of the project's plug-ins

named_files: dict[Path, bool] = {}  # the files named in this process, and whether each was passed to `trust`
trusted_names: set[str] = set()  # installed modules, and single references into them


def trust(file: AnyPath) -> Path:
    """Let stored agents, runs, studies and maps load code from a file or module, now and in later sessions.

    A trusted file also replaces a file of the same name that has moved, and a notebook that defined the same names.
    Trust is recorded in the user's data directory, or in the directory that PACMAN_EVOLUTION_TRUST names.

    Args:
        file: A Python file, or the name of an installed module. A package includes its submodules.

    Returns:
        The absolute path of the file, or of the module's source.

    Raises:
        InputError: If `file` is neither an existing file nor an installed module.
    """
    if os.path.isfile(os.path.expanduser(file)):  # noqa: PTH111, PTH113 - these accept any text
        path = remember_file(file)
        del named_files[path]  # reinserted last, as the most recent file takes precedence
        named_files[path] = True
        return path
    if isinstance(file, str) and re.fullmatch(DOTTED_NAME, file) and is_installed(file):
        remember_name(file)
        return find_importable_file(file) or Path(file)
    raise InputError(f"there is no file {file}, and no installed module of that name")


def remember_file(file: AnyPath) -> Path:
    """Trust `file`, which the user has named, and return its resolved path."""
    path = Path(file).expanduser().resolve()
    if path not in named_files:
        named_files[path] = False
        _write_record(path, path)
    return path


def remember_name(name: str) -> None:
    """Trust `name`, which is an installed module or a single reference into it."""
    if name not in trusted_names:
        trusted_names.add(name)
        _write_record(name, name)


def list_explicitly_trusted_files() -> list[Path]:
    """Return the files that were passed to `trust` in this process, most recent first."""
    return [file for file, is_explicit in reversed(named_files.items()) if is_explicit]


def find_trusted_file(file: Path, reference: str) -> Path:
    """Return the trusted file for a stored path.

    Another file of the same name may contain other code, so it is a replacement only if it was passed to `trust`.

    Args:
        file: The stored path, which may come from another machine.
        reference: The stored reference, for the error message.

    Returns:
        The resolved `file`, or its replacement.

    Raises:
        InputError: If `file` is not trusted and has no replacement.
    """
    path = file.resolve()
    if path in named_files:
        return path
    recorded_path = None
    with suppress(OSError):
        recorded_path = Path(os.fsdecode(_get_record_path(path).read_bytes()))
    if recorded_path == path and path.is_file():
        return path
    file_name = re.split(r"[/\\]", str(file))[-1]
    for replacement in list_explicitly_trusted_files():
        if replacement.name == file_name:
            _write_record(path, replacement)
            return replacement
    if recorded_path and recorded_path.is_file():
        return recorded_path
    hint = format_trust_hint(file.as_posix() if file.is_file() else file_name)
    raise InputError(f"this needs the code in {reference}; if you have that file and trust it, {hint}")


def require_trusted_installed(reference: str) -> None:
    """Add `reference`, which names installed code, to `trusted_names`. Raises `InputError` if it is not trusted."""
    module_name, _ = split_reference(reference)
    names = [reference, *list_parent_names(module_name)]
    if (
        trusted_names.intersection(names)
        or _is_project_plugin(reference)
        or any(_get_record_path(name).exists() for name in names)
        or is_entry_point(reference)
    ):
        trusted_names.add(reference)
        return
    hint = format_trust_hint(module_name)
    raise InputError(f"this needs the code in {reference}, which is not a registered plug-in; if you trust it, {hint}")


def is_entry_point(reference: str) -> bool:
    """Return whether an installed distribution registers `reference` in a group `pacman_evolution.*`."""
    from importlib.metadata import entry_points  # slow to import

    return any(
        point.group.startswith(_ENTRY_POINT_PREFIX) and f"{point.module}:{point.attr}" == reference
        for point in entry_points()
    )


def format_trust_hint(file: str) -> str:
    """Return the instruction for trusting `file`, a path or a module name, as a flag or as a Python call."""
    return select_wording(command=f"add --trust {quote_argument(file)}", python=f"call pacman_env.trust({file!r})")


def _is_project_plugin(reference: str) -> bool:
    module_name, name = split_reference(reference)
    if module_name.partition(".")[0] not in PACKAGES or not find_importable_file(module_name):
        return False
    if module_name in PACKAGES and name == "__name__":  # the module of a Gymnasium id such as evolution:Hexapod-v0
        return True
    plugin = getattr(importlib.import_module(module_name), name, None)
    if not isinstance(plugin, type):
        return False
    project_bases = [base for base in plugin.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
    return any(base.__name__ in _EXTENSION_POINTS for base in project_bases)


def _write_record(key: Path | str, value: Path | str) -> None:
    record_path = _get_record_path(key)
    content = os.fsencode(value)
    with suppress(OSError):  # with a read-only home directory, trust lasts for this process and its workers
        if not record_path.exists() or record_path.read_bytes() != content:
            write_file(record_path, content)


def _get_record_path(key: Path | str) -> Path:
    """Files are keyed by absolute path, so they cannot collide with module names."""
    import platformdirs  # `--help` does not need it

    directory = os.environ.get(TRUST_VARIABLE) or platformdirs.user_data_path("pacman-evolution") / "trusted"
    return Path(directory, hashlib.sha256(os.fsencode(key)).hexdigest())
