"""Conversion between the emitters and archives that a caller passes and the names that settings store."""

import zlib
from copy import deepcopy
from typing import Any

from evolution.qd.archives.archive import Archive
from evolution.qd.emitters.emitter import Emitter
from evolution.qd.emitters.selection import SELECTIONS
from evolution.qd.emitters.variation import Variation
from evolution.qd.guards import wrap_errors
from evolution.qd.settings import ARCHIVES, EMITTERS
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import get_import_reference, import_object, is_reference
from pacman_env.utils.settings import to_builtin_value

# One copy of each instance that no importable module defines, by its class and the repr of its attributes.
_anonymous_instances: dict[tuple[type, str], Any] = {}


class ComponentRegistry:
    """Names the objects that were passed to one search, and resolves names to objects.

    It retains the objects, since importing a script's function by its name would run the script again.
    """

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}

    def register(self, value: Any) -> Any:
        """Return the reference that settings store for `value` if it is code, or else `value` itself."""
        name = _get_stored_name(value)
        if name is not value and not isinstance(value, str):
            self._objects[name] = value
        return name

    def resolve(self, reference: str) -> Any:
        """Return the object that was registered as `reference`, or else import it."""
        return self._objects[reference] if reference in self._objects else import_object(reference)

    def build_archive(self, name: str) -> Archive:
        """Return a new archive for `name`, a key of `ARCHIVES` or a reference.

        Raises:
            InputError: `name` refers to neither an `Archive` subclass nor an instance of one.
        """
        archive = _instantiate(self.resolve(ARCHIVES.get(name, name)), Archive)
        if archive is None:
            raise InputError(f"the archive {name} is not a subclass of evolution.qd.Archive, or an instance of one")
        return archive

    def build_emitter(self, name: str, algorithm: str) -> Emitter:
        """Return a new emitter for `name`, a key of `EMITTERS` or a reference. A function is wrapped in `Variation`.

        Raises:
            InputError: `name` refers to neither an emitter nor a function, or `algorithm` cannot use the emitter.
        """
        component = self.resolve(EMITTERS.get(name, name))
        emitter = _instantiate(component, Emitter)
        if emitter is None:
            if isinstance(component, type) or not callable(component):
                raise InputError(f"the emitter {name} is neither an evolution.qd.Emitter nor a function (parents, rng)")
            emitter = Variation(component)
        if algorithm in SELECTIONS and not isinstance(emitter, Variation):
            raise InputError(f"the emitter {name} selects its own parents, so the algorithm {algorithm} cannot use it")
        return emitter


def _get_stored_name(value: Any) -> Any:
    if isinstance(value, Emitter | Archive):
        return _get_instance_reference(value)
    return get_import_reference(value) if callable(value) or is_reference(value) else value


def _get_instance_reference(instance: Emitter | Archive) -> str:
    """Instances with equal attributes get equal references, so that a run can resume."""
    reference = get_import_reference(instance)
    if not reference.startswith("__main__:"):
        return reference
    attributes = repr(to_builtin_value(vars(instance)))
    canonical_instance = _anonymous_instances.setdefault((type(instance), attributes), deepcopy(instance))
    canonical_instance.__name__ = f"{type(instance).__name__}_{zlib.crc32(attributes.encode()):08x}"
    return get_import_reference(canonical_instance)


def _instantiate(component: Any, base_class: type[Any]) -> Any:
    """Return a new instance of a subclass of `base_class`, a copy of such an instance, or else None.

    The copy leaves the caller's instance usable for another search.
    """
    if isinstance(component, type):
        return wrap_errors(component)() if issubclass(component, base_class) else None
    return deepcopy(component) if isinstance(component, base_class) else None
