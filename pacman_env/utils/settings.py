"""Validate settings, which are msgspec structs, and read them from TOML files and command-line flags."""

import argparse
import os
import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.files import MEGABYTE, AnyPath, prefix_errors, read_text
from pacman_env.utils.plugins import enable_trust_checks, get_import_reference

_MAX_TOML_BYTES = 20 * MEGABYTE
_LIST_TYPES = (inspect.VarTupleType, inspect.ListType)
_SCALAR_TYPES = (inspect.StrType, inspect.IntType)


def make_settings[Settings: msgspec.Struct](cls: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Validate values and create settings from them.

    Args:
        cls: The settings class.
        values: The value of each field that is set. Keys may be in any case, with `-` or `_`. A number may be a
            string, and a list of one element may be that element.

    Returns:
        An instance of `cls`.

    Raises:
        InputError: If a key is unknown or a value is invalid.
    """
    fields = {}
    for key, raw_value in values.items():
        name = validate_choice(normalize_key(key), cls.__struct_fields__, "setting")
        value = to_builtin_value(raw_value)
        if name in get_list_fields(cls) and isinstance(value, str | int | float):
            value = [value]
        fields[name] = value
    try:
        return msgspec.convert(fields, cls, strict=False)
    except msgspec.ValidationError as error:
        message, _, field_path = str(error).partition(" - at `$.")
        if field_path:
            message = f"{field_path.rstrip('`')}: {message}"
        raise InputError(message) from None


def make_stored_settings[Settings: msgspec.Struct](cls: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Call `make_settings` on `values` from a stored file. Raises `InputError` instead of loading untrusted code."""
    with enable_trust_checks():
        return make_settings(cls, values)


def validate_settings[Settings: msgspec.Struct](settings: Settings) -> Settings:
    """Return a copy of `settings` from `make_settings`, because a struct's constructor does not validate fields."""
    return make_settings(type(settings), msgspec.structs.asdict(settings))


@cache
def get_list_fields(cls: type[msgspec.Struct]) -> frozenset[str]:
    """Return the names of the fields of `cls` that accept a list, but not a single string or integer."""
    struct_type: Any = inspect.type_info(cls)
    return frozenset(
        field.name
        for field in struct_type.fields
        if _accepts_type(field.type, _LIST_TYPES) and not _accepts_type(field.type, _SCALAR_TYPES)
    )


def _accepts_type(field_type: inspect.Type, types: tuple[type, ...]) -> bool:
    if isinstance(field_type, inspect.Metadata):
        field_type = field_type.type
    members = field_type.types if isinstance(field_type, inspect.UnionType) else [field_type]
    return any(isinstance(member, types) for member in members)


def to_builtin_value(value: Any) -> Any:
    """Convert `value` for storage, recursively: NumPy values to built-ins, paths to strings, and code to references."""
    if callable(value):
        return get_import_reference(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, dict):
        return {key: to_builtin_value(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(to_builtin_value, value))
    if isinstance(value, list | range):
        return list(map(to_builtin_value, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def read_toml(path: AnyPath) -> dict[str, Any]:
    """Return the table in the TOML file `path`, with normalized keys. Raises `InputError` if the file is invalid."""
    text = read_text(path, _MAX_TOML_BYTES)
    with prefix_errors(path):
        try:
            return normalize_keys(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"not valid TOML: {error}") from None


def normalize_key(key: str) -> str:
    """Return `key` as a field name: stripped, in lowercase, and with `_` for `-`."""
    return key.strip().lower().replace("-", "_")


def normalize_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `normalize_key` to the top-level keys of `table`. Raises `InputError` if two keys become equal."""
    normalized_table = {}
    for key, value in table.items():
        name = normalize_key(key)
        if name in normalized_table:
            raise InputError(f"the setting {name!r} appears twice, in different spellings")
        normalized_table[name] = value
    return normalized_table


def add_flags(parser: Any, cls: type[msgspec.Struct], defaults: Mapping[str, Any] | None = None) -> None:
    """Add one flag for each field of a settings class.

    An omitted flag is absent from the parsed namespace, so that a settings file or a preset can set the field.

    Args:
        parser: An argparse parser or argument group.
        cls: The settings class. A field's `Meta(description=...)` is its help text.
        defaults: The defaults to show in the help, instead of those of `cls`.
    """
    defaults = defaults or {}
    struct_type: Any = inspect.type_info(cls)
    for field in struct_type.fields:
        help_text = _format_help(field.type, defaults.get(field.name, field.default))
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            nargs="+" if _accepts_type(field.type, _LIST_TYPES) else None,
            default=argparse.SUPPRESS,
            help=help_text.replace("%", "%%"),
        )


def _format_help(field_type: inspect.Type, default: object) -> str:
    description = ""
    if isinstance(field_type, inspect.Metadata) and field_type.extra_json_schema:
        description = field_type.extra_json_schema.get("description", "")
    if isinstance(default, tuple):
        default = " ".join(map(str, default))
    if default in (None, "", msgspec.NODEFAULT) or "(default" in description:
        return description
    return f"{description} (default: {default})"


def get_explicit_flags(args: argparse.Namespace, cls: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the values in `args` of the fields of `cls` that the command line set."""
    return {name: value for name, value in vars(args).items() if name in cls.__struct_fields__}
