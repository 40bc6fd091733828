"""Run the commands, in a subprocess or in process, and the paths of shared test data."""

import importlib
import itertools
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from evolution.cli import COMMANDS
from pacman_env.utils.commands import get_command_name

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="tests POSIX behavior")

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
LURING_NETWORK = DATA / "networks/blended-luring.json"
MULTITASK_NETWORK = DATA / "networks/interleaved-multitask.json"
SMALL_MAZE = """\
#########
#o..G...#
#.##.##.#
-.......-
#.##.##.#
#...P..o#
#########
"""


def find_code_blocks(page, language):
    """Return the fenced blocks of `language` in the Markdown file `page`, which is relative to the repository."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def find_command_lines(page):
    """Return the arguments after `python -m` of each command on `page`, including `pacman-evolution` subcommands."""
    text = "".join(find_code_blocks(page, "sh"))
    for module_name in itertools.chain.from_iterable(COMMANDS.values()):
        pattern = rf"^pacman-evolution {get_command_name(module_name)}\b"
        text = re.sub(pattern, f"python -m {module_name}", text, flags=re.MULTILINE)
    lines = re.findall(r"^python -m ((?:agents|replays|evolution)\..*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def make_environment(**variables):
    """Return an environment with `variables`, no display, and the project importable from any directory."""
    inherited = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and not key.startswith("SDL_")}
    return inherited | {"PYTHONPATH": str(ROOT)} | variables


def write_sitecustomize(directory, code):
    """Return the environment variables that make a command, and each of its child processes, first run `code`."""
    (directory / "sitecustomize.py").write_text(code, encoding="utf-8")
    return {"PYTHONPATH": os.pathsep.join([str(directory), str(ROOT)])}


def enable_eager_checkpoints(directory):
    """Return the environment variables that make a run write a checkpoint after every step."""
    code = """\
from evolution.runs import driver
driver.MIN_CHECKPOINT_SECONDS = 0
driver.MIN_WORK_TO_CHECKPOINT_RATIO = 0
"""
    return write_sitecustomize(directory, code)


def run_python(*arguments, cwd=None, stdin=None, **variables):
    """Run the interpreter with `arguments` and the environment `variables`, and return the `CompletedProcess`."""
    command = [sys.executable, *map(str, arguments)]
    env = make_environment(**variables)
    return subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True, encoding="utf-8", timeout=280)


def run_in_process(module_name, *arguments):
    """Run a command in this process. Return its error message or exit code, or None if it does not exit."""
    with mock.patch.object(sys, "argv", [module_name, *map(str, arguments)]):
        try:
            importlib.import_module(module_name).main()
        except SystemExit as error:
            return error.code
    return None


def run_command(*arguments, **options):
    """Run `python -m` with `arguments`, assert that it succeeds, and return its standard output."""
    process = run_python("-m", *arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_failing_command(*arguments, **options):
    """Run `python -m` with `arguments`, assert that it fails with a one-line error, and return that line."""
    process = run_python("-m", *arguments, **options)
    lines = [line for line in process.stderr.splitlines() if line and not re.match(r"Compiling| *\d+%\|", line)]
    assert process.returncode == 1, process.stderr
    assert len(lines) == 1, process.stderr
    assert lines[0].startswith("error: "), process.stderr
    return lines[0]


def start_command(*arguments, interpreter=sys.executable, cwd=None, **variables):
    """Start `python -m` with `arguments`, and return the `Popen`, whose output streams are pipes."""
    return subprocess.Popen(
        [interpreter, "-m", *map(str, arguments)],
        cwd=cwd,
        env=make_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=None if sys.platform == "win32" else _restore_default_signals,
    )


def _restore_default_signals():
    """A background job inherits SIGINT as ignored, and under nohup SIGHUP too."""
    for signum in (signal.SIGINT, signal.SIGHUP):
        signal.signal(signum, signal.SIG_DFL)


def wait_until(condition, timeout=120):
    """Poll `condition` until its result is true, and return that result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.01)
    return result
