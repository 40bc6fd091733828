"""Find the modules that a user's Python file imports, and the names that it uses, by parsing it. No code runs."""

import ast
import itertools
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_DIRECTORY_ENTRIES = 5_000
"""A larger directory is not listed, so only the files whose full names appear in the code are found in it."""

_MAX_SOURCE_BYTES = 50_000_000
_UTF8_BOM = b"\xef\xbb\xbf"
_MAIN_GUARD_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
_IGNORED_ENTRY_NAMES = ("__pycache__", "desktop.ini", "thumbs.db")
_SKIPPED_BODIES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.For, ast.comprehension)


class SourceFile(NamedTuple):
    """A parsed module, without its `if __name__ == "__main__"` block, which an import does not run.

    Attributes:
        content: The source, with LF line endings.
        tree: The syntax tree, which is empty if the file cannot be parsed.
    """

    content: bytes
    tree: ast.Module


def read_source(file: Path) -> SourceFile:
    """Read and parse the module `file`. An unreadable file counts as empty, because importing it reports the cause."""
    content = b""
    with suppress(OSError), file.open("rb") as stream:
        content = stream.read(min(file.stat().st_size, _MAX_SOURCE_BYTES))
    lines = content.removeprefix(_UTF8_BOM).splitlines()
    tree = ast.Module([], [])
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(content)
    for node in reversed(tree.body.copy()):
        if _is_main_guard(node):
            del lines[node.lineno - 1 : node.end_lineno]
            tree.body.remove(node)
    return SourceFile(b"\n".join(lines).rstrip(), tree)


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in _MAIN_GUARD_TESTS


def split_import_path(file: Path) -> tuple[Path, str]:
    """Return the import root of `file`, which is its first parent that is not a package, and its module name there."""
    root = next(directory for directory in file.parents if not _is_package(directory))
    name = ".".join(file.with_suffix("").relative_to(root).parts)
    return root, name.removesuffix(".__init__")


def _is_package(directory: Path) -> bool:
    """`import` cannot name a directory such as `team.v2`."""
    return "." not in directory.name and (directory / "__init__.py").is_file()


def find_module_file(directory: Path, name: str) -> Path | None:
    """Return the source file of the dotted module `name` under `directory`, or None."""
    path = directory.joinpath(*name.split("."))
    candidates = (path / "__init__.py", path.parent / f"{path.name}.py")
    return next((file for file in candidates if os.path.isfile(file)), None)  # noqa: PTH113


def find_modules(file: Path, skipped_packages: Collection[str] = ()) -> dict[Path, SourceFile]:
    """Find the modules under a file's import root that it imports, directly or indirectly, in functions too.

    An import is looked up in the root, beside the importing module, and in the subdirectories of the root that a
    module may have added to `sys.path`.

    Args:
        file: The absolute path of a Python file.
        skipped_packages: Top-level packages that are not searched if they are in the root.

    Returns:
        The source of `file` and of each of those modules, by path.
    """
    root, name = split_import_path(file)
    modules: dict[Path, SourceFile] = {}
    search_directories = {root}
    pending_files = [file, *_find_with_parents(root, name)]
    while pending_files:
        module_file = pending_files.pop()
        if module_file in modules:
            continue
        source = read_source(module_file)
        modules[module_file] = source
        search_directories.update(_find_sys_path_directories(source.tree, module_file.parent, root))
        package = module_file.parent.relative_to(root).parts
        for imported_name in _list_imports(source.tree, package):
            # A helper with a clashing name, such as agents.py, is a single file. A skipped package has a stub.
            top_level = imported_name.partition(".")[0]
            if top_level in skipped_packages and (root / top_level / "__init__.pyi").is_file():
                continue
            for directory in search_directories | {module_file.parent}:
                pending_files += _find_with_parents(directory, imported_name)
    return modules


def _find_sys_path_directories(tree: ast.Module, module_directory: Path, root: Path) -> Iterator[Path]:
    """If a module uses `sys.path`, yield the subdirectories of `root` that its string literals name."""
    if "path" not in _list_used_attributes(tree, "sys"):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            directory = Path(os.path.normpath(module_directory / node.value.lstrip("/")))
            if directory.is_relative_to(root) and os.path.isdir(directory):  # noqa: PTH112 - it accepts any text
                yield directory


def list_used_names(file: Path, module_name: str) -> set[str]:
    """Return the attributes and submodules that `file` uses from the top-level module `module_name`."""
    tree = read_source(file).tree
    used_names = _list_used_attributes(tree, module_name)
    if "*" in used_names:
        variables = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        used_names |= {variable.id for variable in variables if isinstance(variable.ctx, ast.Load)}
        used_names -= list_defined_names(file)
    return used_names


def _list_used_attributes(tree: ast.Module, module_name: str) -> set[str]:
    nodes = list(ast.walk(tree))
    imports = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    module_aliases = {module_name} | {alias.asname for alias in imports if alias.name == module_name}
    dotted_names = [alias.name for alias in imports]
    for node in nodes:
        match node:
            case ast.ImportFrom(level=0):
                dotted_names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Attribute(value=ast.Name(id=variable)) if variable in module_aliases:
                dotted_names.append(f"{module_name}.{node.attr}")
    return {name.split(".")[1] for name in dotted_names if name.startswith(f"{module_name}.")}


def list_defined_names(path: Path) -> set[str]:
    """Return the names that the module `path` defines rather than imports, and a package's or directory's modules."""
    names: set[str] = set()
    if path.is_dir() or path.name == "__init__.py":
        entries = list_directory(path if path.is_dir() else path.parent)
        names = {entry.stem for entry in entries if entry.suffix == ".py" or any(entry.glob("*.py"))}
    for node in walk_scope(read_source(path).tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.ImportFrom(level=1):
                names.update(alias.asname or alias.name for alias in node.names)
    return names


def walk_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of the module or class `scope` in order, except those inside its functions, classes and loops."""
    pending_nodes = list(ast.iter_child_nodes(scope))[::-1]
    while pending_nodes:
        node = pending_nodes.pop()
        yield node
        if not isinstance(node, _SKIPPED_BODIES):
            pending_nodes += list(ast.iter_child_nodes(node))[::-1]


def list_parent_names(module_name: str) -> list[str]:
    """Return the packages above `module_name`, and the name itself: `a`, `a.b` and `a.b.c` for `a.b.c`."""
    return list(itertools.accumulate(module_name.split("."), "{}.{}".format))


def get_callee_name(call: ast.Call) -> str:
    """Return the name of the function or method that `call` calls, or an empty string if it has none."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def list_directory(directory: Path) -> list[Path]:
    """Return the sorted entries of `directory`, without hidden and system files.

    The result is empty above `MAX_DIRECTORY_ENTRIES`, as a partial listing would depend on the file system's order.
    """
    names: list[str] = []
    with suppress(OSError), os.scandir(directory) as entries:
        names = [entry.name for entry in itertools.islice(entries, MAX_DIRECTORY_ENTRIES + 1)]
    if len(names) > MAX_DIRECTORY_ENTRIES:
        return []
    visible_names = [name for name in names if not name.startswith(".") and name.lower() not in _IGNORED_ENTRY_NAMES]
    return [directory / name for name in sorted(visible_names)]


def _find_with_parents(directory: Path, module_name: str) -> list[Path]:
    files = [find_module_file(directory, name) for name in list_parent_names(module_name)]
    return [file for file in files if file]


def _list_imports(tree: ast.Module, package: tuple[str, ...]) -> Iterator[str]:
    """Yield the absolute name of each possible module, including each name in `from module import name`."""
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                parts = list(package[: max(0, len(package) - node.level + 1)]) if node.level else []
                if node.module:
                    parts.append(node.module)
                for alias in node.names:
                    yield ".".join([*parts, alias.name.replace("*", "__init__")])
            case ast.Call(args=[ast.Constant(value=str(name)), *_]):
                is_import = get_callee_name(node) in ("import_module", "__import__")
                if is_import and all(part.isidentifier() for part in name.split(".")):
                    yield name
