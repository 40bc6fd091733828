"""Load users' code, which is named by a reference: `module:name` or `path/to/file.py:name`.

Code that the user names in a flag, an argument or a settings file becomes trusted. A reference in a stored file can
load only this project's plug-ins, registered entry points and trusted code, so a downloaded directory runs no code.
"""

from pacman_env.utils.plugins.loading import (
    enable_trust_checks,
    find_code,
    get_import_reference,
    import_object,
    import_stored_object,
    require_trusted,
)
from pacman_env.utils.plugins.payload import PluginPayload, make_plugin_payload, pickle_user_modules_by_value
from pacman_env.utils.plugins.permissions import TRUST_VARIABLE, trust
from pacman_env.utils.plugins.references import (
    get_short_name,
    is_reference,
    map_references,
    resolve_relative_reference,
    strip_reference_directories,
)

__all__ = [
    "TRUST_VARIABLE",
    "PluginPayload",
    "enable_trust_checks",
    "find_code",
    "get_import_reference",
    "get_short_name",
    "import_object",
    "import_stored_object",
    "is_reference",
    "make_plugin_payload",
    "map_references",
    "pickle_user_modules_by_value",
    "require_trusted",
    "resolve_relative_reference",
    "strip_reference_directories",
    "trust",
]
