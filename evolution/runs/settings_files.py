"""Settings as TOML files: the one that a user writes, and the one that a run stores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomli_w

from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, prefix_errors, write_file
from pacman_env.utils.plugins import is_reference, resolve_relative_reference, strip_reference_directories
from pacman_env.utils.settings import make_settings, normalize_key, read_toml

SETTINGS_FILE = "settings.toml"
_DERIVED_TABLE = "derived"


class SettingsRules(NamedTuple):
    """The hooks with which a `Run` subclass reads its settings files.

    Attributes:
        migrate: Converts the settings that any release stored to the current form.
        resolve_path: Called with a settings file's directory, a setting's name and one of its values. Returns the
            value, with a relative path made relative to that directory.
    """

    migrate: Callable[[Mapping[str, Any]], dict[str, Any]] = dict
    resolve_path: Callable[[Path, str, Any], Any] = lambda _directory, _setting, value: value


DEFAULT_RULES = SettingsRules()


def read_settings_file(path: AnyPath, rules: SettingsRules) -> dict[str, Any]:
    """Read a settings file that a user named. The paths in it are relative to its directory.

    Args:
        path: The TOML file.
        rules: Identifies the values that are paths.

    Returns:
        The settings by name, without a run's `[derived]` table, whose values are computed from the others.

    Raises:
        InputError: If the file cannot be read, is not TOML or is empty.
    """
    settings = read_toml(path)
    if not settings:  # more likely a failed save than a request for the defaults
        raise InputError(f"{path}: it contains no settings")
    settings.pop(_DERIVED_TABLE, None)
    return _resolve_paths(Path(path).parent, settings, rules)


def _resolve_paths(directory: Path, value: Any, rules: SettingsRules, setting: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _resolve_paths(directory, item, rules, normalize_key(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolve_paths(directory, item, rules, setting) for item in value]
    if is_reference(value):
        return resolve_relative_reference(directory, value)
    return rules.resolve_path(directory, setting, value)


def read_run_settings(run_directory: Path, rules: SettingsRules) -> dict[str, Any]:
    """Read every value that a stored run uses, derived values included.

    Args:
        run_directory: The run's directory.
        rules: Migrates the stored values.

    Returns:
        The settings by name, or an empty dictionary if the directory contains no run.

    Raises:
        InputError: If the settings file is corrupt.
    """
    path = run_directory / SETTINGS_FILE
    values = read_toml(path) if path.exists() else {}
    derived = values.pop(_DERIVED_TABLE, {})
    if not isinstance(derived, dict):
        raise InputError(f"{path}: {_DERIVED_TABLE} must be a table, not {derived!r:.60}")
    merged = derived | values
    for name, derived_table in derived.items():
        if isinstance(derived_table, dict) and isinstance(values.get(name), dict):
            merged[name] = derived_table | values[name]
    with prefix_errors(path):
        return rules.migrate(merged)


def write_settings(run_directory: Path, settings: msgspec.Struct, derived: Mapping[str, Any]) -> None:
    """Write a run's settings file.

    Args:
        run_directory: The run's directory.
        settings: The run's settings.
        derived: The values that go in the `[derived]` table, which `--resume` reads and `--config` ignores.
    """
    values = {name: value for name, value in msgspec.to_builtins(settings).items() if value is not None}
    derived_table = {name: value for name, value in derived.items() if value != {}}
    for name, derived_value in derived_table.items():
        full_value = values.pop(name)
        if isinstance(derived_value, dict):
            values[name] = {key: item for key, item in full_value.items() if key not in derived_value}
    if derived_table:
        values[_DERIVED_TABLE] = derived_table
    write_file(run_directory / SETTINGS_FILE, tomli_w.dumps(values, multiline_strings=True))


def find_derived_values(settings: msgspec.Struct, excluded: Sequence[str] = ()) -> dict[str, Any]:
    """Find the values that the settings' class would compute from the others.

    Args:
        settings: Validated settings.
        excluded: The names of settings that never count as derived.

    Returns:
        The derived values by name.
    """
    cls = type(settings)
    remaining = msgspec.to_builtins(settings)
    derived = {}
    for field in reversed(msgspec.structs.fields(cls)):  # if two values imply each other, the later one is derived
        value = getattr(settings, field.name)
        if field.name in excluded or value is None or field.default in (value, msgspec.NODEFAULT):
            continue
        other_values = {name: item for name, item in remaining.items() if name != field.name}
        with suppress(InputError):
            if make_settings(cls, other_values) == settings:
                derived[field.name] = remaining[field.name]
                remaining = other_values
    return derived


def require_same_settings(
    stored: msgspec.Struct, requested: msgspec.Struct, budget_settings: Sequence[str], run_directory: Path
) -> None:
    """Check that a run resumes with the settings that it started with.

    Args:
        stored: The stored settings.
        requested: The settings to resume with.
        budget_settings: The names of the settings that may differ. So may the directories of user files.
        run_directory: The run's directory, for the error message.

    Raises:
        InputError: If another setting differs.
    """
    for name in stored.__struct_fields__:
        stored_value = getattr(stored, name)
        requested_value = getattr(requested, name)
        if name not in budget_settings and strip_reference_directories(stored_value) != strip_reference_directories(
            requested_value
        ):
            raise InputError(
                f"{run_directory} was started with {name} = {stored_value!r:.60}, "
                f"so it cannot resume with {requested_value!r:.60}"
            )
