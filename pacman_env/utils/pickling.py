"""Pickle objects for a worker process, including the classes that it cannot import, such as those of a notebook.

This extends cloudpickle, which cannot copy a msgspec struct class, or a dataclass that msgspec has decoded. The
pickles are only sent to workers, and never stored in a file.
"""

import inspect
import io
import uuid
import weakref
from types import MemberDescriptorType
from typing import Any

import cloudpickle
import msgspec

_STRUCT_OPTIONS = (
    "frozen",
    "eq",
    "order",
    "array_like",
    "omit_defaults",
    "forbid_unknown_fields",
    "tag",
    "tag_field",
    "dict",
)
# The prefixes of the class attributes that msgspec generates.
_GENERATED_PREFIXES = ("__slots__", "__dict__", "__weakref__", "__hash__", "__match_args__", "__struct_", "__msgspec_")

# Each class has a unique id, so that all pickles of it load as the same class in a worker.
_ids_by_class: weakref.WeakKeyDictionary[type, uuid.UUID] = weakref.WeakKeyDictionary()
_classes_by_id: weakref.WeakValueDictionary[uuid.UUID, type] = weakref.WeakValueDictionary()


def dumps(value: object) -> bytes:
    """Return the pickle of `value`, as `cloudpickle.dumps` does. `pickle.loads` reads it."""
    buffer = io.BytesIO()
    _StructPickler(buffer).dump(value)
    return buffer.getvalue()


class _StructPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, msgspec.Meta):
            return _make_meta, (dict(value.__rich_repr__()),)
        reduction = super().reducer_override(value)
        is_class_by_value = isinstance(value, type) and isinstance(reduction, tuple) and len(reduction) > 2
        if is_class_by_value:
            if issubclass(value, msgspec.Struct):
                return _reduce_struct_class(value)
            attributes, _ = reduction[2]
            attributes.pop("__msgspec_cache__", None)
        return reduction


def _make_meta(constraints: dict[str, Any]) -> Any:
    return msgspec.Meta(**constraints)


def _reduce_struct_class(cls: Any) -> tuple[Any, ...]:
    """Field types and methods may refer to the class itself, so they are state, which is set after its creation."""
    annotations = inspect.get_annotations(cls)
    declared_fields = [field for field in msgspec.structs.fields(cls) if field.name in annotations]
    field_specs = [(field.name, field.default, field.default_factory, field.encode_name) for field in declared_fields]

    parameters = inspect.signature(cls).parameters
    options = {name: getattr(cls.__struct_config__, name) for name in _STRUCT_OPTIONS}
    options["kw_only"] = any(parameters[field.name].kind == inspect.Parameter.KEYWORD_ONLY for field in declared_fields)

    attributes = {
        name: value
        for name, value in vars(cls).items()
        if not name.startswith(_GENERATED_PREFIXES) and not isinstance(value, MemberDescriptorType)
    }
    attributes["__annotations__"] = {field.name: field.type for field in declared_fields}
    attributes["__qualname__"] = cls.__qualname__

    class_id = _ids_by_class.setdefault(cls, uuid.uuid4())
    arguments = (class_id, cls.__name__, cls.__bases__, field_specs, options, "__post_init__" in attributes)
    return _make_struct_class, arguments, attributes, None, None, _set_attributes


def _make_struct_class(
    class_id: uuid.UUID, name: str, bases: Any, field_specs: list[Any], options: dict[str, Any], has_post_init: bool
) -> type:
    if existing_class := _classes_by_id.get(class_id):
        return existing_class
    fields: Any = []
    for field_name, default, factory, encoded_name in field_specs:
        field = msgspec.field(default=default, default_factory=factory, name=encoded_name)  # type: ignore[call-overload]
        fields.append((field_name, Any, field))
    # msgspec binds __post_init__ when the class is created, so a stub looks up the real method at each call.
    namespace = {"__post_init__": lambda self: cls.__post_init__(self)} if has_post_init else {}
    cls: Any = msgspec.defstruct(name, fields, bases=bases, namespace=namespace, **options)
    _classes_by_id[class_id] = cls
    _ids_by_class[cls] = class_id
    return cls


def _set_attributes(cls: type, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(cls, name, value)
