"""Convert a reference to its object, and an object to its reference."""

import ast
import importlib
import itertools
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pacman_env.utils.errors import PACKAGES, InputError, wrap_user_errors
from pacman_env.utils.plugins import permissions
from pacman_env.utils.plugins.importing import import_file
from pacman_env.utils.plugins.locations import find_importable_file, get_module_file, is_installed
from pacman_env.utils.plugins.references import SESSION, get_local_file, is_reference, map_references, split_reference
from pacman_env.utils.seeds import SeedStream, seed_global_rngs

session_objects: dict[str, Any] = {}  # by reference, the objects that no local file provides
received_pickles: dict[str, bytes | str] = {}  # by reference, a pickle from the parent process or its error message
_is_checking_trust = ContextVar("is_checking_trust", default=False)


class CodeLocation(NamedTuple):
    """Where the code of a reference is. For this project's code, all fields have their defaults.

    Attributes:
        file: The source file, if there is one.
        is_installed: Whether the code is in the standard library or site-packages.
        session_object: The object, if a notebook or a script defined it.
    """

    file: Path | None = None
    is_installed: bool = False
    session_object: Any = None


def import_object(reference: str) -> Any:
    """Load the object of a reference that comes directly from the user, and trust its code from then on.

    Args:
        reference: `module:name` or `file.py:name`. A file in the working directory has priority over an installed
            module of the same name.

    Returns:
        The object.

    Raises:
        InputError: If `reference` is malformed, or its file, module or attribute does not exist.
        UserCodeError: If importing the code fails.
    """
    return _load(_resolve_reference(reference, is_stored=False))


def import_stored_object(reference: str) -> Any:
    """Load `reference` from a stored file, as `import_object` does. Raises `InputError` unless its code is trusted."""
    return _load(_resolve_reference(reference, is_stored=True))


def get_import_reference(source: object) -> str:
    """Return a reference that can be stored, and that works from any directory and in workers. It trusts the code.

    Args:
        source: A function, class or instance, or a reference that comes directly from the user.

    Returns:
        `module:name` for installed code, and otherwise `/absolute/file.py:name`. An object that no file provides,
        such as a notebook's function, is `__main__:name`, and a later session must define it again.

    Raises:
        InputError: If `source` is a lambda, or a reference that cannot be loaded.
    """
    if isinstance(source, str):
        reference = _resolve_reference(source, is_stored=False)
        _load(reference)
        return reference
    module = sys.modules.get(getattr(source, "__module__", None) or SESSION)
    if module and module.__name__ != SESSION and (name := _find_attribute_name(module, source)):
        if is_installed(module.__name__):
            reference = f"{module.__name__}:{name}"
            permissions.remember_name(reference)
            return reference
        if file := get_module_file(module):
            return _format_reference(permissions.remember_file(file), name)
    for reference, session_object in session_objects.items():
        if session_object is source:
            return reference
    reference = _create_session_reference(source)
    session_objects[reference] = source
    return reference


def require_trusted(stored_value: Any) -> Any:
    """Check the references in stored settings, so that they can be passed to `import_object`.

    Args:
        stored_value: A setting's value, or a nested table of settings.

    Returns:
        A copy in which each reference to a file has the absolute path of the trusted file.

    Raises:
        InputError: If a reference names code that is not trusted.
    """
    return map_references(lambda reference: _resolve_reference(reference, is_stored=True), stored_value)


@contextmanager
def enable_trust_checks() -> Iterator[None]:
    """Treat every reference in the block as stored, for validation that may load the code that stored values name."""
    token = _is_checking_trust.set(True)
    try:
        yield
    finally:
        _is_checking_trust.reset(token)


def find_code(reference: str) -> CodeLocation:
    """Return the location of the code of the stored `reference`. Raises `InputError` unless it is trusted."""
    reference = _resolve_reference(reference, is_stored=True)
    location, _ = split_reference(reference)
    if location == SESSION:
        return CodeLocation(session_object=_load(reference))
    if location.endswith(".py"):
        return CodeLocation(Path(location))
    if location.partition(".")[0] in PACKAGES:
        return CodeLocation()
    return CodeLocation(find_importable_file(location), is_installed=True)


def _format_reference(file: Path, name: str) -> str:
    return f"{file.as_posix()}:{name}"


def _resolve_reference(reference: str, *, is_stored: bool) -> str:
    """Check or record trust, and return the reference with its file's absolute path unless the code is installed."""
    if not is_reference(reference) or "\0" in reference:
        raise InputError(f"{reference!r} is not of the form module:name or file.py:name")
    if reference in session_objects or reference in received_pickles:
        return reference
    is_stored = is_stored or _is_checking_trust.get()
    location, name = split_reference(reference)
    if location == SESSION:
        if _is_defined_in_session(name, is_stored=is_stored):
            return reference
        reference = _format_reference(_find_session_replacement(name), name)
    elif is_installed(location) and (is_stored or not _is_overridden_locally(reference)):
        _authorize_installed(reference, is_stored=is_stored)
    else:
        reference = _format_reference(_authorize_file(reference, is_stored=is_stored), name)
    if "." in name:
        _authorize_attribute_path(reference, is_stored=is_stored)
    return reference


def _is_overridden_locally(reference: str) -> bool:
    """Whether the user means a file in the working directory that has an installed module's name, such as agents.py.

    The working directory may be a downloaded run. Its files must not replace a built-in plug-in, an entry point, or
    a stored reference that `require_trusted` has accepted as installed code.
    """
    location, _ = split_reference(reference)
    if not get_local_file(location).is_file() or reference in permissions.trusted_names:
        return False
    is_installed_submodule = "." in location and find_importable_file(location) is not None
    return not is_installed_submodule and not permissions.is_entry_point(reference)


def _authorize_installed(reference: str, *, is_stored: bool) -> None:
    if is_stored:
        permissions.require_trusted_installed(reference)
    else:
        permissions.remember_name(reference)


def _authorize_file(reference: str, *, is_stored: bool) -> Path:
    location, _ = split_reference(reference)
    file = get_local_file(location)
    is_module = not location.endswith(".py")
    if is_module and not file.is_file():
        file = find_importable_file(location) or file
        if is_stored and file.is_file() and permissions.is_entry_point(reference):  # of an editable install
            permissions.remember_file(file)
    if is_stored:
        return permissions.find_trusted_file(file, reference)
    if not file.is_file():
        cause = f"No module named {location!r}" if is_module else f"there is no file {location}"
        raise InputError(f"cannot load {reference}: {cause}")
    return permissions.remember_file(file)


def _authorize_attribute_path(reference: str, *, is_stored: bool) -> None:
    """Trust in a module does not cover the libraries that it imports, as in `mine.py:os.system`."""
    location, name = split_reference(reference)
    value: object = _import_location(location, reference)
    package = str(getattr(value, "__name__", "")).partition(".")[0]
    while "." in name:
        attribute, _, name = name.partition(".")
        value = getattr(value, attribute, None)
        if not isinstance(value, ModuleType):
            continue
        if value.__name__.partition(".")[0] != package and is_installed(value.__name__):
            _authorize_installed(f"{value.__name__}:{name}", is_stored=is_stored)


def _is_defined_in_session(name: str, *, is_stored: bool) -> bool:
    """A stored name must be the session's own definition or instance, and not an import such as `os.system`."""
    session = sys.modules[SESSION]
    main_module_name = getattr(getattr(session, "__spec__", None), "name", "")
    if main_module_name.partition(".")[0] in PACKAGES:  # `python -m` runs one of this project's commands
        return False
    if not is_stored:
        return hasattr(session, name.partition(".")[0])
    try:
        value = _get_dotted_attribute(session, name)
    except AttributeError:
        return False
    is_instance = "." not in name and not hasattr(value, "__qualname__") and not isinstance(value, ModuleType)
    return is_instance or getattr(value, "__module__", None) == SESSION


def _find_session_replacement(name: str) -> Path:
    for file in permissions.list_explicitly_trusted_files():
        if hasattr(import_file(file), name.partition(".")[0]):
            return file
    hint = permissions.format_trust_hint("FILE.py")
    raise InputError(f"this needs {name}, which a script or notebook defined; put it in a file, and {hint}")


def _load(reference: str) -> Any:
    if reference not in session_objects and reference in received_pickles:
        content = received_pickles[reference]
        if isinstance(content, str):
            raise InputError(f"{reference} cannot be sent to a worker process: {content}")
        with wrap_user_errors(f"cannot load {reference} in a worker process"):
            session_objects[reference] = pickle.loads(content)
    if reference in session_objects:
        return session_objects[reference]
    location, name = split_reference(reference)
    module = _import_location(location, reference)
    try:
        value = _get_dotted_attribute(module, name)
    except AttributeError:
        raise InputError(f"cannot load {reference}: {location} has no {name}") from None
    if location == SESSION:
        session_objects[reference] = value
    return value


def _import_location(location: str, reference: str) -> ModuleType:
    if location.endswith(".py"):
        return import_file(Path(location))
    if location in sys.modules or (location.partition(".")[0] in PACKAGES and find_importable_file(location)):
        return importlib.import_module(location)
    with wrap_user_errors(f"cannot load {reference}"), seed_global_rngs(0, SeedStream.IMPORT):
        return importlib.import_module(location)


def _get_dotted_attribute(module: ModuleType, name: str) -> Any:
    return reduce(getattr, name.split("."), module)


def _find_attribute_name(module: ModuleType, source: object) -> str | None:
    qualified_name = getattr(source, "__qualname__", "")
    with suppress(AttributeError):
        if _get_dotted_attribute(module, qualified_name) is source:
            return qualified_name
    for name, value in vars(module).items():
        if value is source and not name.startswith("_"):
            return name
    return None


def _create_session_reference(source: object) -> str:
    session = sys.modules[SESSION]
    if name := _find_attribute_name(session, source):
        script = get_module_file(session)
        if script and script.suffix == ".py" and _is_importable_from(script, name):
            return _format_reference(permissions.remember_file(script), name)
        return f"{SESSION}:{name}"
    name = getattr(source, "__name__", type(source).__name__)
    if not name.isidentifier():
        raise InputError("a lambda has no name to store; define the function with def")
    # Two closures or instances may have the same name, so later ones are numbered.
    reference = f"{SESSION}:{name}"
    suffixes = itertools.count(2)
    while reference in session_objects:
        reference = f"{SESSION}:{name}_{next(suffixes)}"
    return reference


def _is_importable_from(script: Path, name: str) -> bool:
    """Whether importing the script would define `name` without repeating the script's work."""
    body = ast.parse(script.read_bytes()).body
    has_guard = any(isinstance(node, ast.If) and SESSION in ast.unparse(node.test) for node in body)
    return has_guard and any(getattr(node, "name", None) == name for node in body)
