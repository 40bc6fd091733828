"""Make the references of this process resolve in a worker process or on another machine."""

import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from pacman_env.utils.dependencies import find_modules, split_import_path
from pacman_env.utils.errors import PACKAGES, format_error
from pacman_env.utils.pickling import dumps
from pacman_env.utils.plugins import importing, loading, permissions
from pacman_env.utils.plugins.locations import get_module_file, is_installed, is_library_path
from pacman_env.utils.plugins.references import SESSION, map_references, split_reference

_PROCESS_ID = uuid.uuid4()


class SourceModule(NamedTuple):
    """A user's module for another machine, where a function may import it when it is called.

    Attributes:
        original_file: Its `__file__` on the sending machine.
        relative_path: Its POSIX path from its import root.
        content: Its source.
    """

    original_file: str
    relative_path: str
    content: bytes


class PluginPayload(NamedTuple):
    """The state that another process needs to resolve the same references as the sender.

    Attributes:
        sender_id: Identifies the sending process.
        named_files: The sender's `permissions.named_files`. Empty for another machine.
        trusted_names: The sender's `permissions.trusted_names`.
        roots: The `ImportRoot.is_appended` of each import root. Empty for another machine.
        pickles: By reference, the pickle of each object that the receiver cannot import, or its pickling error.
        sources: For another machine, the modules of each import root.
    """

    sender_id: uuid.UUID
    named_files: dict[Path, bool]
    trusted_names: frozenset[str]
    roots: dict[Path, bool]
    pickles: dict[str, bytes | str]
    sources: list[tuple[SourceModule, ...]]

    def receive(self) -> None:
        """Apply the payload to the current process, which is the worker."""
        permissions.named_files.update(self.named_files)
        permissions.trusted_names.update(self.trusted_names)
        for directory, is_appended in self.roots.items():
            importing.add_root(directory, is_appended=is_appended)
        if self.sender_id != _PROCESS_ID:  # a Dask worker may be a thread of the sender
            for modules in self.sources:
                directory = Path(_unpack_sources(modules).name).resolve()
                importing.add_remote_root(directory, [module.original_file for module in modules])
        for reference, content in self.pickles.items():
            if loading.received_pickles.get(reference) != content:
                loading.session_objects.pop(reference, None)
                loading.received_pickles[reference] = content


def make_plugin_payload(remote: Any = None) -> PluginPayload:
    """Collect the state that a worker needs to resolve references.

    Args:
        remote: For a worker on another machine, the settings whose code is copied to it. None for a local worker.

    Returns:
        The payload, whose `receive` the worker calls.

    Raises:
        InputError: If `remote` has a reference to code that is not trusted or cannot be loaded.
    """
    is_remote = remote is not None
    references: list[str] = []
    map_references(references.append, remote)
    objects = dict(loading.session_objects)
    for reference in references:
        location, _ = split_reference(reference)
        if is_installed(location):
            loading.require_trusted(reference)  # adds it to `trusted_names`, because the worker has no trust records
        else:
            objects[reference] = loading.import_stored_object(reference)
    pickles = dict(loading.received_pickles)
    with pickle_user_modules_by_value(is_remote):
        for reference, value in objects.items():
            try:
                pickles[reference] = dumps(value)
            except Exception as error:  # reported only if a worker loads this reference
                pickles[reference] = format_error(error)
    trusted_names = frozenset(permissions.trusted_names)
    if is_remote:
        return PluginPayload(_PROCESS_ID, {}, trusted_names, {}, pickles, _collect_sources())
    roots = {directory: root.is_appended for directory, root in importing.roots.items()}
    return PluginPayload(_PROCESS_ID, dict(permissions.named_files), trusted_names, roots, pickles, [])


@contextmanager
def pickle_user_modules_by_value(is_enabled: bool = True) -> Iterator[None]:
    """Make cloudpickle copy the code of trusted files and of the modules beside them, instead of their names.

    Args:
        is_enabled: If False, the block has no effect.
    """
    with ExitStack() as stack:
        if is_enabled:
            for module in _list_user_modules():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _list_user_modules() -> list[ModuleType]:
    """Return the top-level modules in the directories of users' files that cloudpickle would pickle by name."""
    directories = {split_import_path(file)[0] for file in _list_user_files()}
    if not directories:
        return []
    skipped_names = {SESSION, *PACKAGES, *cloudpickle.list_registry_pickle_by_value()}
    modules = []
    for name, module in list(sys.modules.items()):
        if "." in name or name in skipped_names:
            continue
        file = get_module_file(module)
        if file and module.__name__ == name and split_import_path(file)[0] in directories:
            modules.append(module)
    return modules


def _list_user_files() -> list[Path]:
    """Return the files named in this process, and those that it loaded because an earlier session trusted them."""
    return [file for file in (*permissions.named_files, *importing.imported_files) if not is_library_path(file)]


def _collect_sources() -> list[tuple[SourceModule, ...]]:
    files_by_root: dict[Path, set[Path]] = {}
    for file in filter(Path.is_file, _list_user_files()):
        root, _ = split_import_path(file)
        files_by_root.setdefault(root, set()).update(find_modules(file, PACKAGES))
    return [
        tuple(SourceModule(str(file), file.relative_to(root).as_posix(), file.read_bytes()) for file in sorted(files))
        for root, files in files_by_root.items()
    ]


@cache
def _unpack_sources(modules: tuple[SourceModule, ...]) -> tempfile.TemporaryDirectory[str]:
    """The cache keeps the directory until the process exits."""
    directory = tempfile.TemporaryDirectory(prefix="pacman-evolution-")
    for module in modules:
        file = Path(directory.name, module.relative_path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(module.content)
    return directory
