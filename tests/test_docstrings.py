"""Every public function has a docstring that names each of its parameters."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from pacman_env.utils.errors import PACKAGES

ROOT = Path(__file__).parents[1]


def find_public_functions(scope):
    """Yield (scope, function) for the public functions of a module or class, and of the public classes in it."""
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("_"):
            yield scope, node
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from find_public_functions(node)


def find_missing_parameters(function):
    """Return the parameters, except self, cls and private ones, that are not a whole word of the docstring."""
    words = set(re.findall(r"\w+", ast.get_docstring(function) or ""))
    names = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    return [name for name in names if name not in words | {"self", "cls"} and not name.startswith("_")]


def has_documented_method(cls, method_name, classes_by_name):
    """Return whether a class or one of its bases has a docstring for the method. Bases are resolved by name."""
    for node in cls.body:
        if isinstance(node, ast.FunctionDef) and node.name == method_name and ast.get_docstring(node):
            return True
    base_names = [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in cls.bases]
    bases = [base for name in base_names for base in classes_by_name[name] if base is not cls]
    return any(has_documented_method(base, method_name, classes_by_name) for base in bases)


def find_incomplete_docstrings(sources):
    """Yield one message for each public function with an incomplete docstring, given source code by file name."""
    modules = {file_name: ast.parse(source) for file_name, source in sources.items()}
    classes_by_name = defaultdict(list)
    for module in modules.values():
        for node in module.body:
            if isinstance(node, ast.ClassDef):
                classes_by_name[node.name].append(node)

    for file_name, module in modules.items():
        for scope, function in find_public_functions(module):
            location = f"{file_name}:{function.lineno}: {function.name}"
            if ast.get_docstring(function):
                if missing_parameters := find_missing_parameters(function):
                    yield f"{location} omits {', '.join(missing_parameters)}"
            elif scope is module or not has_documented_method(scope, function.name, classes_by_name):
                yield f"{location} has no docstring"


def test_public_docstrings_name_every_parameter():
    paths = [path for package in PACKAGES for path in sorted((ROOT / package).rglob("*.py"))]
    sources = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    assert "pacman_env/__init__.py" in sources
    assert list(find_incomplete_docstrings(sources)) == []


def test_missing_parameter_is_detected():
    source = '''
def play_game(maze, /, seed, *agents, lives, _cache=None, **options):
    """Play in `maze` with one of the seeds."""

def _play_level(level):
    """Private functions are exempt."""
'''
    messages = list(find_incomplete_docstrings({"game.py": source}))
    assert messages == ["game.py:2: play_game omits seed, agents, lives, options"]


def test_only_override_of_documented_method_may_omit_docstring():
    base_source = '''
class Agent:
    def act(self, state):
        """Return the action for `state`."""
'''
    subclass_source = """
class Planner(base.Agent[int]):
    def act(self, state): ...
    def plan(self, state): ...
"""
    messages = list(find_incomplete_docstrings({"base.py": base_source, "planner.py": subclass_source}))
    assert messages == ["planner.py:4: plan has no docstring"]
