"""Look up a domain by name, and rebuild the domain of a stored map."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING

import msgspec

from evolution.qd.domain import Domain, build_domain
from evolution.qd.settings import RunSettings
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.plugins import (
    enable_trust_checks,
    get_import_reference,
    import_object,
    is_reference,
    require_trusted,
)
from pacman_env.utils.settings import make_stored_settings

if TYPE_CHECKING:
    from evolution.qd.elite_map import EliteMap

ENTRY_POINT_GROUP = "pacman_evolution.domains"
BUILT_IN_DOMAINS = {
    "pacman": "evolution.domains.pacman:PacMan",
    "retina": "evolution.domains.retina:Retina",
    "sphere": "evolution.domains.sphere:Sphere",
    "arm": "evolution.domains.arms:Arm",
    "reaching-arm": "evolution.domains.arms:ReachingArm",
    "gym": "evolution.domains.gym_policy:GymPolicy",
    "hexapod": "evolution.domains.hexapod:Hexapod",
    "soft-robot": "evolution.domains.soft:SoftRobot",
    "images": "evolution.domains.images:Images",
}


def find_domain(name: str) -> tuple[str, type[Domain]]:
    """Import a domain class by name.

    Args:
        name: A built-in domain, an entry point of the group `pacman_evolution.domains`, `module:name` or
            `file.py:name`.

    Returns:
        The normalized name, which a run stores, and the class.

    Raises:
        InputError: If `name` is unknown, cannot be imported, or does not refer to a subclass of `Domain`.
    """
    if is_reference(name):
        name = get_import_reference(name)
        reference = name
    else:
        installed_domains = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
        references = installed_domains | BUILT_IN_DOMAINS
        name = validate_choice(name, references, "domain")
        reference = references[name]
    cls = import_object(reference)
    if not (isinstance(cls, type) and issubclass(cls, Domain)):
        raise InputError(f"the domain {name} is not a subclass of evolution.qd.Domain")
    return name, cls


def domain_of(elite_map: EliteMap, named: str | None = None) -> Domain:
    """Build the domain of a map, with the options that the map stores.

    Args:
        elite_map: The map.
        named: The name of the domain to build, instead of the stored name.

    Returns:
        The domain.

    Raises:
        InputError: If the map refers to code that is not trusted, or its options are invalid for the domain.
    """
    _, cls = find_domain(named or require_trusted(elite_map.header.settings.domain))
    settings = migrate_settings(elite_map.header.settings, cls)
    with enable_trust_checks():
        return build_domain(cls, require_trusted(settings.options))


def migrate_settings(settings: RunSettings, cls: type[Domain]) -> RunSettings:
    """Return a map's stored `settings` with the options migrated to the current format of the domain class `cls`."""
    return make_stored_settings(RunSettings, cls.settings_rules.migrate(msgspec.to_builtins(settings)))
