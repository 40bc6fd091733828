"""Build the API reference with pdoc: python -m tools.api_reference OUTPUT_DIRECTORY

The build fails if a public name has no docstring.
"""

import importlib
import inspect
import sys
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType

from pacman_env.utils.errors import PACKAGES

ROOT = Path(__file__).parents[1]


def load_exporting_packages() -> list[ModuleType]:
    """Import every package that has a stub of public names, load those lazy exports, and return the packages."""
    directories = sorted(stub.parent for name in PACKAGES for stub in (ROOT / name).rglob("__init__.pyi"))
    packages = [importlib.import_module(".".join(directory.relative_to(ROOT).parts)) for directory in directories]
    for package in packages:
        vars(package).update({name: getattr(package, name) for name in package.__all__})
    return packages


def find_undocumented_names(package: ModuleType) -> Iterator[str]:
    """Yield the qualified name of each public function, class, method and property of `package` without a docstring."""
    for name in package.__all__:
        value = getattr(package, name)
        if not (inspect.isclass(value) or inspect.isroutine(getattr(value, "py_func", value))):
            continue
        # Dataclasses and named tuples generate a docstring from their signature.
        if not value.__doc__ or value.__doc__.startswith(f"{name}("):
            yield f"{package.__name__}.{name}"
        for member_name in _list_public_methods(value):
            if not inspect.getdoc(getattr(value, member_name)):
                yield f"{package.__name__}.{name}.{member_name}"


def _list_public_methods(cls: object) -> list[str]:
    """List the public methods and properties that `cls` defines or inherits from this project's classes."""
    members: dict[str, object] = {}
    for base in reversed(getattr(cls, "__mro__", ())):
        if base.__module__.partition(".")[0] in PACKAGES:
            members |= vars(base)
    return [
        name
        for name, member in members.items()
        if not name.startswith("_")
        and (inspect.isfunction(member) or isinstance(member, property | cached_property | classmethod))
    ]


def main(output_directory: str) -> None:
    """Check the docstrings, and write the HTML pages to `output_directory`."""
    import pdoc

    packages = load_exporting_packages()
    undocumented_names = [name for package in packages for name in find_undocumented_names(package)]
    if undocumented_names:
        sys.exit(f"no docstring: {', '.join(undocumented_names)}")
    warnings.filterwarnings("error", "Found .* in .*__all__")
    pdoc.render.configure(docformat="google")
    # A command's module can have the name of an exported function, which must take precedence.
    exclusions = [f"!{package.__name__}.{name}$" for package in packages for name in package.__all__]
    pdoc.pdoc(*(package.__name__ for package in packages), *exclusions, output_directory=Path(output_directory))


if __name__ == "__main__":
    main(*sys.argv[1:])
