"""Lossless encoding of a run's state dict as named numeric arrays, without pickle.

A numeric array is stored unchanged. Genomes that survive a round trip through JSON and their declared type are stored
as plain JSON, under a name that ends in `.json`. Everything else is stored under a name that ends in `.tagged`, as JSON
in which each value of a non-JSON type is an object whose only key is a type tag: `{"tuple": [1, 2]}`.
"""

import base64
import dataclasses
import enum
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

StateDict = dict[str, Any]
"""The values that a component of a run needs to resume, by name."""

_JSON_SUFFIX = ".json"
_TAGGED_SUFFIX = ".tagged"
_NUMERIC_DTYPE_KINDS = "biufc"
_STRING_DTYPE_KINDS = "US"
_COLLECTION_TYPES: dict[str, Any] = {cls.__name__: cls for cls in (tuple, set, frozenset)}
_MAPPING_TYPES: dict[str, Any] = {cls.__name__: cls for cls in (dict, OrderedDict, Counter)}
_BIT_GENERATOR_TYPES = {
    cls.__name__: cls for cls in np.random.BitGenerator.__subclasses__() if cls.__name__ in dir(np.random)
}


def encode_state_dict(state: StateDict, examples: Array | None = None) -> dict[str, Array]:
    """Encode a state dict as numeric arrays.

    Args:
        state: The values to encode, by name.
        examples: Genomes of the type that the object arrays in `state` contain, which allows a more compact encoding.

    Returns:
        The arrays by name. The name of a non-numeric value has a suffix that identifies its encoding.

    Raises:
        InputError: If a value contains an object that has no encoding.
    """
    arrays = {}
    for name, value in state.items():
        if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC_DTYPE_KINDS:
            arrays[name] = value
        elif examples is not None and (content := _try_encode_plain_json(value, examples)):
            arrays[name + _JSON_SUFFIX] = np.frombuffer(content, np.uint8)
        else:
            arrays[name + _TAGGED_SUFFIX] = np.frombuffer(_encode_tagged_json(name, value), np.uint8)
    return arrays


def decode_state_dict(arrays: Mapping[str, Array], examples: Array | None = None) -> StateDict:
    """Decode the result of `encode_state_dict`.

    Args:
        arrays: The encoded state.
        examples: Genomes that identify the classes to restore. The array may be empty. With None, instances of
            user-defined classes are decoded as dicts.

    Returns:
        The values by name.

    Raises:
        InputError: If an array is corrupt, or a stored class has changed.
    """
    classes: dict[str, type] | None = None
    if examples is not None:
        classes = {}
        with suppress(TypeError):
            _add_tags(examples, classes)
    state = {}
    for name, array in arrays.items():
        if name.endswith(_JSON_SUFFIX):
            genomes = _decode_plain_json(array.tobytes(), examples)
            state[name.removesuffix(_JSON_SUFFIX)] = np.fromiter(genomes, object)
        elif name.endswith(_TAGGED_SUFFIX):
            state[name.removesuffix(_TAGGED_SUFFIX)] = _decode_tagged_json(name, array.tobytes(), classes)
        elif array.dtype.kind in _NUMERIC_DTYPE_KINDS:
            state[name] = array
        else:
            raise InputError(f"{name} does not fit the format: its dtype is {array.dtype}, expected a numeric dtype")
    return state


def require_shapes(state: StateDict, expected: StateDict) -> None:
    """Check the shapes of a state dict's arrays.

    Args:
        state: The values to check.
        expected: Values with the required names and shapes.

    Raises:
        KeyError: If `state` lacks a name of `expected`.
        ValueError: If a shape differs.
    """
    for name, expected_array in expected.items():
        actual_shape = np.shape(state[name])
        expected_shape = np.shape(expected_array)
        if actual_shape != expected_shape:
            raise ValueError(f"{name} has shape {actual_shape}, expected {expected_shape}")


def get_json_type(example: object) -> Any:
    """Return the msgspec type that decodes the plain JSON of genomes like `example`."""
    has_integer_keys = type(example) is dict and example and all(type(key) is int for key in example)
    return dict[int, Any] if has_integer_keys else type(example)


def merge_substates(substates: Mapping[str, Mapping[str, Any]]) -> StateDict:
    """Flatten `substates`, which maps prefixes to state dicts, into one state dict with the keys `prefix/name`."""
    return {f"{prefix}/{name}": value for prefix, state in substates.items() for name, value in state.items()}


def extract_substate(state: Mapping[str, Any], prefix: str) -> StateDict:
    """Return the state dict that `merge_substates` stored in `state` under `prefix`."""
    return {name.partition("/")[2]: value for name, value in state.items() if name.startswith(f"{prefix}/")}


def _try_encode_plain_json(value: Any, examples: Array) -> bytes | None:
    """Return the JSON of a one-dimensional object array if it decodes to an equal value, and otherwise None."""
    if not (isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1):
        return None
    with suppress(TypeError, OverflowError, RecursionError, NameError, msgspec.MsgspecError):
        content = msgspec.json.encode(value.tolist())
        # A map that is loaded without its domain has no examples, and must still restore built-in types exactly.
        has_builtin_type = type(examples[0]).__module__ == "builtins"
        type_hints = (examples, None) if has_builtin_type else (examples,)
        expected = repr(value.tolist())
        if all(repr(_decode_plain_json(content, type_hint)) == expected for type_hint in type_hints):
            return content
    return None


def _decode_plain_json(content: bytes, examples: Array | None) -> list[Any]:
    item_type: Any = Any
    if examples is not None and examples.dtype == object:
        item_type = get_json_type(examples[0])
    return msgspec.json.decode(content, type=list[item_type])


def _encode_tagged_json(name: str, value: Any) -> bytes:
    try:
        return msgspec.json.encode(_add_tags(value, {}))
    except (TypeError, RecursionError) as error:
        advice = "use plain data, arrays or dataclasses"
        if not name.endswith("genomes"):
            advice += ", or define state and restore"
        raise InputError(f"{name} cannot be saved ({error}); {advice}") from None


def _decode_tagged_json(name: str, content: bytes, classes: dict[str, type] | None) -> Any:
    try:
        return _resolve_tags(msgspec.json.decode(content), classes)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} is corrupt, or its classes have changed ({error})") from None


def _add_tags(value: Any, classes: dict[str, type]) -> Any:
    """Convert `value` to tagged JSON data, and add the user-defined classes in it to `classes`."""
    cls = type(value)
    if value is None or cls in (str, bool, int) or (cls is float and math.isfinite(value)):
        return value
    if cls is list:
        return [_add_tags(item, classes) for item in value]
    if cls in (float, complex):
        return {cls.__name__: repr(value)}
    if cls is bytes:
        return {"bytes": value}
    if cls in _COLLECTION_TYPES.values():
        return {cls.__name__: _add_tags(list(value), classes)}
    if cls in _MAPPING_TYPES.values():
        return {cls.__name__: _add_tags([list(pair) for pair in value.items()], classes)}
    if cls is deque:
        return {"deque": _add_tags([list(value), value.maxlen], classes)}
    if cls is np.random.Generator:
        return {"generator": _add_tags(value.bit_generator.state, classes)}
    if cls is np.ndarray and value.dtype == object:
        return {"objects": [value.shape, _add_tags(list(value.ravel()), classes)]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMERIC_DTYPE_KINDS + _STRING_DTYPE_KINDS:
        array = np.asarray(value)
        shape = array.shape if cls is np.ndarray else None  # None marks a NumPy scalar
        return {"array": [array.dtype.str, shape, array.tobytes()]}
    field_names = _get_field_names(cls)
    if field_names is None:
        raise TypeError(f"it contains an object of type {cls.__name__}")
    classes[cls.__qualname__] = cls
    fields = {name: _add_tags(getattr(value, name), classes) for name in field_names}
    return {"record": [cls.__module__, cls.__qualname__, fields]}


def _resolve_tags(node: Any, classes: dict[str, type] | None) -> Any:
    """Invert `_add_tags`. If `classes` is None, records are decoded as dicts."""
    if isinstance(node, list):
        return [_resolve_tags(item, classes) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    if tag == "record":
        module_name, class_name, fields = content
        values = {name: _resolve_tags(item, classes) for name, item in dict(fields).items()}
        if classes is None:
            return values
        return _make_record(_find_class(str(module_name), class_name, classes), values)
    content = _resolve_tags(content, classes)
    match tag:
        case "float":
            return float(content)
        case "complex":
            return complex(content)
        case "bytes":
            return base64.b64decode(content)
        case "deque":
            return deque(*content)
        case "generator":
            rng = np.random.Generator(_BIT_GENERATOR_TYPES[content["bit_generator"]](0))
            rng.bit_generator.state = content
            return rng
        case "objects":
            shape, items = content
            return np.fromiter(items, object).reshape(shape)
        case "array":
            dtype, shape, encoded_data = content
            array = np.frombuffer(base64.b64decode(encoded_data), dtype).copy()
            return array.reshape(())[()] if shape is None else array.reshape(shape)
    try:
        return _MAPPING_TYPES[tag](dict(content)) if tag in _MAPPING_TYPES else _COLLECTION_TYPES[tag](content)
    except TypeError:
        if classes is not None:
            raise
        return content  # records that were decoded as dicts are not hashable


def _get_field_names(cls: Any) -> list[str] | None:
    """Return the fields of an enum, dataclass, msgspec struct or named tuple, and None for any other class."""
    if issubclass(cls, enum.Enum):
        return ["value"]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, msgspec.Struct):
        return list(cls.__struct_fields__)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return list(cls._fields)
    return None


def _make_record(cls: Any, values: dict[str, Any]) -> Any:
    field_names = _get_field_names(cls)
    if list(values) != field_names:
        raise ValueError(f"{cls.__name__} has the fields {field_names}, but {list(values)} are stored")
    if not dataclasses.is_dataclass(cls):
        return cls(**values)
    record = object.__new__(cls)  # type: ignore[arg-type]  # the stored values already reflect __post_init__
    for name, value in values.items():
        object.__setattr__(record, name, value)
    return record


def _find_class(module_name: str, class_name: str, classes: dict[str, type]) -> type:
    """Search the classes that are already defined, because a stored name must not trigger an import.

    A script's module is `__main__` in one process and is named after the file in another, so `module_name` only
    breaks ties.
    """
    if class_name not in classes:
        candidates = [
            cls
            for cls in _iterate_subclasses(object)
            if cls.__qualname__ == class_name and _get_field_names(cls) is not None
        ]
        if not candidates:
            raise ValueError(f"no class {class_name} is defined")
        classes[class_name] = max(reversed(candidates), key=lambda cls: cls.__module__ == module_name)
    return classes[class_name]


def _iterate_subclasses(cls: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        yield subclass
        yield from _iterate_subclasses(subclass)
