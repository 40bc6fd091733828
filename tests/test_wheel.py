"""The wheel works when it is installed in a clean environment."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers.commands import (
    ROOT,
    find_code_blocks,
    find_command_lines,
    make_environment,
    start_command,
    wait_until,
)

pytestmark = pytest.mark.extra

SMALL_BUDGETS = {"evolution.train": ["--minutes", "0.02"], "evolution.illuminate": ["--evaluations", "30000"]}
# Presses a key on every frame, and creates a marker file after 100 frames.
WINDOW_HOOK = """import itertools, os, pathlib
if "WINDOW_MARKER" in os.environ:
    import pygame
    def flip(frames=itertools.count(), show=pygame.display.flip):
        show()
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_LEFT, unicode=""))
        if next(frames) == 100:
            pathlib.Path(os.environ["WINDOW_MARKER"]).touch()
    pygame.display.flip = flip
"""


class Installation:
    def __init__(self, directory):
        self.directory = directory
        self.python = directory / "clean/bin/python"
        self.variables = {
            "PYTHONPATH": "",
            "XDG_CACHE_HOME": str(directory / "cache"),
            "SDL_VIDEODRIVER": "dummy",
            "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),  # so that Python does not write to the environment
        }

    def run(self, *arguments):
        environment = make_environment(**self.variables)
        process = subprocess.run(arguments, cwd=self.directory, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process

    def run_module(self, *arguments):
        return self.run(self.python, "-m", *arguments)

    def open_and_interrupt_window(self, *arguments):
        marker = self.directory / "opened"
        variables = self.variables | {"WINDOW_MARKER": marker.name}
        process = start_command(*arguments, interpreter=self.python, cwd=self.directory, **variables)
        wait_until(lambda: marker.exists() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
        assert "Traceback" not in errors
        assert "error" not in errors
        marker.unlink()

    def get_modification_times(self):
        paths = self.directory.glob("clean/**/*")
        return {path: path.stat().st_mtime_ns for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("wheel") / "mes données")
    installation.directory.mkdir()
    installation.run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    installation.run(sys.executable, "-m", "venv", "clean")
    (wheel,) = installation.directory.glob("*.whl")
    installation.run_module("pip", "install", "--no-compile", wheel, "gymnasium[classic-control]")
    (site_packages,) = installation.directory.glob("clean/lib/*/site-packages")
    (site_packages / "window_hook.py").write_text(WINDOW_HOOK)
    (site_packages / "window_hook.pth").write_text("import window_hook")
    modification_times = installation.get_modification_times()
    yield installation
    # Nothing was written to the environment, so it could be read-only.
    assert installation.get_modification_times() == modification_times
    assert not list(site_packages.glob("**/*.nbi"))


def test_wheel_contains_packages_and_requires_one_pygame(installation):
    (wheel,) = installation.directory.glob("*.whl")
    packages = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name}
    assert packages == {"pacman_env", "agents", "evolution", "replays"}
    assert installation.run_module("pip", "freeze").stdout.lower().count("pygame") == 1


def test_concurrent_commands_fill_kernel_cache(installation):
    def evaluate_example(_index=0):
        return installation.run_module("agents.evaluate", "example", "--games", "3")

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(evaluate_example, range(2))
    assert "Compiling" in first.stderr + second.stderr
    assert first.stdout.split("Played")[0] == second.stdout.split("Played")[0]
    assert "Compiling" not in evaluate_example().stderr


def test_installed_command_works_beside_users_agents_module(installation):
    users_module = installation.directory / "agents.py"
    users_module.write_text("def left(observation):\n    return 3")
    try:
        command = installation.python.with_name("pacman-evolution")
        assert "illuminate" in installation.run(command).stdout
        process = installation.run(command, "evaluate", "agents:left", "--games", "2", "--workers", "2")
        assert "agents:left" in process.stdout
    finally:
        users_module.unlink()


def test_spawned_workers_find_environment_and_evolved_team(installation):
    code = """import gymnasium as gym
options = {"ghosts": "champion-ghosts", "vector_kwargs": {"context": "spawn"}}
print(gym.make_vec("pacman_env:MsPacMan-Blended-v0", 2, "async", **options).reset()[0].shape)"""
    assert installation.run(installation.python, "-c", code).stdout == "(2, 4, 30)\n"


def test_tournament_page_template_is_installed(installation):
    installation.run_module("agents.tournament", "example", "starter", "--games", "2", "--out", "board")
    assert "starter" in (installation.directory / "board/leaderboard.html").read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorials/first-hour.md"])
def test_page_commands_work(page, installation):
    (installation.directory / "mine.py").write_text("".join(find_code_blocks(page, "python")))
    installation.run(installation.python, "mine.py")
    for arguments in find_command_lines(page):
        if arguments[0].endswith((".play", ".watch")):
            installation.open_and_interrupt_window(*arguments)
        elif "hexapod" not in arguments:  # it needs an extra, and has its own tests
            installation.run_module(*arguments, *SMALL_BUDGETS.get(arguments[0], ()))
    assert list(installation.directory.glob("runs/*/champion.json"))
    shutil.rmtree(installation.directory / "games")


def test_extension_guide_compares_plugins_with_default(installation):
    page = "docs/guides/extending.md"
    plugin_source, method_source = find_code_blocks(page, "python")
    (study_source,) = find_code_blocks(page, "toml")
    study_command, train_command = find_command_lines(page)
    assert len((plugin_source + study_source).splitlines()) < 40
    for name, text in (("idea.py", plugin_source), ("idea.toml", study_source), ("climb.py", method_source)):
        (installation.directory / name).write_text(text)

    process = installation.run_module(*study_command, "--seeds", "1", "--generations", "2", "--json")
    tables = json.loads(process.stdout)
    assert len(tables["conditions"]) == 4
    assert len(tables["mann-whitney"]) >= 6
    logs = [path.read_text() for path in installation.directory.glob("runs/idea/*/seed-1/log.csv")]
    assert sum("best_survival" in log for log in logs) == 1
    last_rows_without_times = {log.splitlines()[-1].rsplit(",", 2)[0] for log in logs}
    assert len(last_rows_without_times) == 4  # each plug-in changed the run

    installation.run_module(*train_command, "--generations", "2", "--population", "10")
    assert "Score" in installation.run(installation.python, "climb.py").stdout
