"""The versions of this project and of the libraries that results depend on."""

import sys
from collections.abc import Iterable
from functools import cache

__version__ = "0.3.0"

DISTRIBUTION = "pacman-evolution"
RESULT_LIBRARIES = ("numpy", "numba", "deap", "neat-python")
"""The libraries whose version can change any result."""
_OTHER_LIBRARIES = ("llvmlite", "scipy", "gymnasium")


def get_provenance(packages: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions to store with a result.

    Args:
        packages: Further distributions that the result depends on, such as `"torch"`.

    Returns:
        A version by name, for this project, Python, the main libraries and `packages`.
    """
    python_version = ".".join(map(str, sys.version_info[:3]))
    library_versions = get_package_versions([*RESULT_LIBRARIES, *_OTHER_LIBRARIES, *packages])
    return {DISTRIBUTION: __version__, "python": python_version, **library_versions}


def get_package_versions(packages: Iterable[str]) -> dict[str, str]:
    """Return installed versions without their local part, since a build such as `+cpu` is the same release.

    Args:
        packages: Distribution names.

    Returns:
        Each distribution's version by name, or `"missing"` if it is not installed.
    """
    return {package: _get_package_version(package) for package in packages}


@cache
def _get_package_version(package: str) -> str:
    from importlib import metadata

    try:
        return metadata.version(package).partition("+")[0]
    except metadata.PackageNotFoundError:
        return "missing"
