"""Find the data files that a user's module reads, from its string literals. No code runs."""

import ast
import fnmatch
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pacman_env.utils.dependencies import MAX_DIRECTORY_ENTRIES, get_callee_name, list_directory
from pacman_env.utils.files import LOCK_FILE_NAME

_MAX_LITERALS = 2_000  # per module
_MAX_LITERAL_LENGTH = 255
_OUTPUT_DIRECTORY_MARKERS = (LOCK_FILE_NAME, "settings.toml", "study.toml", "leaderboard.csv")
_PATH_FUNCTIONS = ("Path", "join", "with_name")
_WRITING_METHODS = ("write_text", "write_bytes", "touch", "mkdir", "unlink")  # the receiver is the path
_WRITING_FUNCTIONS = (  # an argument is the path
    "FileHandler",
    "SummaryWriter",
    "basicConfig",
    "makedirs",
    "save",
    "savefig",
    "savetxt",
    "savez",
    "savez_compressed",
    "to_csv",
    "to_json",
)
_FORMAT_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[sd]")
_COMPUTED_DIRECTORY_PREFIX = re.compile(r"^(.*\*)?/")  # as in f"{HERE}/weights.npy" and HERE + "/weights.npy"


def find_data_files(file: Path, tree: ast.Module, root: Path) -> set[Path]:
    """Find the existing files that a module's string literals name, except those that it only writes.

    A literal is looked up beside the module, in `root`, and in the directories that other literals name. It may be a
    file, a directory, or a pattern such as `*.npy`, `f"weights_{index}.npy"` or `".npy"`.

    Args:
        file: The module's absolute path.
        tree: Its syntax tree.
        root: Its import root.

    Returns:
        The absolute paths.
    """
    literals = sorted(set(_list_path_literals(tree)))[:_MAX_LITERALS]
    base_directories = {file.parent, root}
    paths = {_join_path(directory, literal) for directory, literal in itertools.product(base_directories, literals)}
    data_directories = {path for path in paths - base_directories if _is_data_directory(path, root)}
    files: set[Path] = set()
    for directory in data_directories:
        files.update(_list_data_files(directory))
    for directory, literal in itertools.product(base_directories | data_directories, literals):
        files.update(_match_files(directory, literal))
    return files


def _list_path_literals(tree: ast.Module) -> Iterator[str]:
    """Yield the strings that may be paths, with `*` for each placeholder."""
    ignored_nodes = _find_output_nodes(tree)
    for node in ast.walk(tree):
        if node in ignored_nodes:
            continue
        text = ""
        match node:
            case ast.Subscript(slice=ast.Constant()):
                ignored_nodes.add(node.slice)  # a key, such as games["score"]
            case ast.JoinedStr():
                ignored_nodes.update(node.values)
                text = "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
            case ast.Constant(value=str(value)):
                text = value
        if 0 < len(text) <= _MAX_LITERAL_LENGTH and text.isprintable():
            literal = _FORMAT_PLACEHOLDER.sub("*", text).replace("\\", "/")
            yield literal
            yield _COMPUTED_DIRECTORY_PREFIX.sub("", literal)


def _find_output_nodes(tree: ast.Module) -> set[ast.AST]:
    """Return the nodes of the path expressions that are only written to, such as the name of a log file."""
    output_nodes: set[ast.AST] = set()
    uses_by_variable: dict[str, list[ast.Name]] = defaultdict(list)
    assignments: list[tuple[str, ast.expr]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Call():
                for expression in _list_written_paths(node):
                    output_nodes.update(ast.walk(expression))
            case ast.Name(ctx=ast.Load()):
                uses_by_variable[node.id].append(node)
            case ast.Assign(targets=[ast.Name(id=variable)]):
                assignments.append((variable, node.value))
    for variable, value in assignments:
        uses = uses_by_variable[variable]
        is_loaded_value = isinstance(value, ast.Call) and get_callee_name(value) not in _PATH_FUNCTIONS
        if uses and output_nodes.issuperset(uses) and not is_loaded_value:
            output_nodes.update(ast.walk(value))
    return output_nodes


def _list_written_paths(call: ast.Call) -> list[ast.expr]:
    name = get_callee_name(call)
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    receivers = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name == "open":
        constants = [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)]
        has_write_mode = any(re.fullmatch("[wax][bt]?", constant) for constant in constants)
        return [*receivers, *arguments] if has_write_mode else []
    if name in _WRITING_METHODS:
        return receivers
    return arguments if name in _WRITING_FUNCTIONS else []


def _join_path(directory: Path, literal: str) -> Path:
    return Path(os.path.normpath(directory / literal))


def _match_files(directory: Path, literal: str) -> list[Path]:
    is_suffix = re.fullmatch(r"\.\w+", literal)
    path = _join_path(directory, f"*{literal}" if is_suffix else literal)
    if directory.is_relative_to(path):  # a literal such as "." names no file, not even the directory's archive
        candidates = []
    elif "*" not in path.name:
        candidates = [path, Path(f"{path}.zip")]  # Stable-Baselines3 appends the suffix
    elif re.search(r"\.[A-Za-z]\w*$", path.name) and path.suffix != ".py":
        candidates = [entry for entry in list_directory(path.parent) if fnmatch.fnmatchcase(entry.name, path.name)]
    else:
        candidates = []
    return list(filter(os.path.isfile, candidates))


def _is_data_directory(path: Path, root: Path) -> bool:
    is_directory = path.is_relative_to(root) and os.path.isdir(path)  # noqa: PTH112 - it accepts any text
    return is_directory and not _is_output_directory(path)


def _is_output_directory(directory: Path) -> bool:
    return any(os.path.exists(directory / marker) for marker in _OUTPUT_DIRECTORY_MARKERS)  # noqa: PTH110


def _list_data_files(directory: Path) -> list[Path]:
    """Return the data files under `directory`, breadth first, up to `MAX_DIRECTORY_ENTRIES` entries."""
    entries = list_directory(directory)
    for entry in entries:
        if len(entries) >= MAX_DIRECTORY_ENTRIES:
            break
        if entry.is_dir() and not entry.is_symlink() and not _is_output_directory(entry):
            entries += list_directory(entry)
    return [entry for entry in entries if entry.suffix not in (".py", ".replay") and entry.is_file()]
