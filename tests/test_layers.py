"""Imports point down the layers only, directly and indirectly, and form no cycle."""

import ast
import graphlib
import importlib.util
import tomllib
from functools import cache

import pytest

from pacman_env.utils.errors import PACKAGES
from tests.helpers.commands import ROOT, run_python

GAME_MODULES = (
    "pacman_env.game",
    "pacman_env.gym",
    "pacman_env.mazes",
    "pacman_env.observations",
    "pacman_env.options",
    "pacman_env.rules",
    "pacman_env.sensors",
    "pacman_env.state",
    "pacman_env.view",
)
PACMAN_MODULES = (*GAME_MODULES, "replays", "agents", "evolution.domains", "evolution.modular", "evolution.studies")

# What a package must not reach through any chain of imports.
FORBIDDEN = {
    "pacman_env": ("replays", "agents", "evolution", "tools"),
    "pacman_env.compiled": (*GAME_MODULES, "gymnasium", "pygame"),
    "pacman_env.utils": (*GAME_MODULES, "gymnasium", "pygame"),
    "pacman_env.mazes": ("gymnasium", "pygame"),
    "pacman_env.rules": ("gymnasium", "pygame"),
    "pacman_env.sensors": ("gymnasium", "pygame"),
    "replays": ("agents", "evolution", "tools"),
    "agents": ("evolution", "tools"),
    "evolution": ("tools",),
    "evolution.algorithms": (*PACMAN_MODULES, "evolution.qd", "evolution.runs"),
    "evolution.runs": (*PACMAN_MODULES, "evolution.qd"),
    "evolution.qd": PACMAN_MODULES,
    "evolution.modular": ("evolution.domains", "evolution.studies"),
    "evolution.domains": ("evolution.studies",),
    "evolution.studies": (),
}
SOURCE_FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def iterate_imports(path):
    """Yield (module, name) for each import in a file, those in functions and for type checking included."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def find_defining_module(module, name):
    """Return the module that `from module import name` loads, following a package's lazy exports."""
    if f"{module}.{name}" in SOURCE_FILES:
        return f"{module}.{name}"
    if module in SOURCE_FILES and (stub := SOURCE_FILES[module].with_suffix(".pyi")).exists():
        exports = {exported_name: source for source, exported_name in iterate_imports(stub)}
        return exports.get(name, module)
    return module


@cache
def get_import_graph():
    return {
        module: {find_defining_module(*imported) for imported in iterate_imports(path)}
        for module, path in SOURCE_FILES.items()
    }


def find_import_chains(package):
    """Return the shortest chain of imports from `package` to each module that it reaches."""
    graph = get_import_graph()
    chains = {module: [module] for module in graph if is_within(module, package)}
    pending = list(chains)
    for module in pending:
        for imported in sorted(graph.get(module, set()) - chains.keys()):
            chains[imported] = [*chains[module], imported]
            pending.append(imported)
    return chains


@pytest.mark.parametrize(("package", "forbidden"), FORBIDDEN.items(), ids=FORBIDDEN)
def test_imports_point_down(package, forbidden):
    assert package in SOURCE_FILES
    assert all(map(importlib.util.find_spec, forbidden))
    chains = find_import_chains(package)
    violations = [
        " -> ".join(chains[module]) for module in chains if any(is_within(module, name) for name in forbidden)
    ]
    assert violations == []


def test_indirect_imports_are_detected():
    assert "pacman_env.rules" not in get_import_graph()["evolution.train"]
    assert "pacman_env.rules" in find_import_chains("evolution.train")


def test_evolution_does_not_draw_game():
    modules = [module for module in SOURCE_FILES if is_within(module, "evolution")]
    imported = {name for module in modules for name in get_import_graph()[module]}
    assert not [name for name in imported if is_within(name, "pygame") or is_within(name, "pacman_env.view")]


def test_no_import_cycle():
    order = list(graphlib.TopologicalSorter(get_import_graph()).static_order())  # raises CycleError with the cycle
    assert set(order) >= SOURCE_FILES.keys()


def test_map_elites_loads_no_pacman_module_at_run_time():
    code = """import sys
from evolution.qd import Domain, Feature, illuminate
class Line(Domain):
    features = (Feature("x", -1, 1, cells=5),)
    bounds = (-1, 1)
    def random(self, count, rng):
        return rng.uniform(-1, 1, (count, 2))
    def evaluate(self, genomes, seeds):
        return genomes.sum(axis=1), genomes[:, :1]
illuminate(Line(), evaluations=20, workers=1)
print(*sys.modules)"""
    process = run_python("-c", code)
    loaded = process.stdout.split()
    assert "evolution.qd.search" in loaded, process.stderr
    assert not [module for module in loaded if any(is_within(module, name) for name in PACMAN_MODULES)]


def test_every_package_has_layer():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    wheel_packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests", "tools"}
    subpackages = {f"evolution.{path.parent.name}" for path in ROOT.glob("evolution/*/__init__.py")}
    assert packages == set(wheel_packages) == set(PACKAGES)
    assert packages | subpackages <= FORBIDDEN.keys()
