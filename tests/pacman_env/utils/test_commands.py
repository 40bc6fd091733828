"""The output and the error reports that all commands share."""

import pytest

from tests.helpers.commands import run_command, run_python, start_command
from tests.helpers.files import write_files

COMMAND_SOURCE = """\
import ctypes, os, pathlib, sys
from pacman_env.utils.commands import CommandParser, make_progress_bar, print_json, run_command
from pacman_env.utils.errors import format_argument, wrap_user_errors
from pacman_env.utils.workers import WorkerPool

def print_from_every_source(_args):
    c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    print("Python")
    os.write(1, b"descriptor")
    c_library.puts(b"C library")
    with WorkerPool(1, processes=True) as pool:
        pool.submit(print, "worker").result()
        print_json([pool.submit(format_argument, "keep", "best").result()])

def print_non_ascii(_args):
    print("\\u0141ukasz")
    with WorkerPool(1, processes=True) as pool:
        pool.submit(print, "Zo\\u0117").result()
    print_json("Jos\\xe9")

def exit_in_user_code(_args):
    with wrap_user_errors("my agent, tick 3"):
        sys.exit()

def overfill_pipe(_args):
    with make_progress_bar(3, "steps") as progress_bar:
        for _ in range(3):
            print("x" * 100_000)
            progress_bar.update()
    pathlib.Path("finished").touch()

parser = CommandParser("example", None)
parser.add_argument("action")
parser.add_argument("--json", action="store_true")
run_command(parser, globals()[sys.argv[1]])
"""
UNCLOSED_FILE_SOURCE = """\
from evolution.domains.sphere import Sphere
log = open("log.txt", "w")
log.write("buffered")
def act(observation): return 0
class MyDomain(Sphere): pass
"""


@pytest.fixture
def command_directory(tmp_path):
    write_files(tmp_path, {"example.py": COMMAND_SOURCE})
    return tmp_path


def test_json_is_the_only_standard_output(command_directory):
    process = run_python("example.py", "print_from_every_source", "--json", cwd=command_directory)
    assert process.stdout == '["--keep best"]\n'
    for source in ("Python", "descriptor", "C library", "worker"):
        assert source in process.stderr


def test_redirected_output_is_utf8_under_legacy_code_page(command_directory):
    process = run_python("example.py", "print_non_ascii", "--json", cwd=command_directory, PYTHONIOENCODING="cp1252")
    assert process.stdout == '"José"\n'
    assert {"Łukasz", "Zoė"} <= set(process.stderr.split())


def test_exit_in_user_code_fails_command_with_user_frames(command_directory):
    process = run_python("example.py", "exit_in_user_code", cwd=command_directory)
    assert process.returncode == 1
    assert process.stderr.count("File") == 1
    assert process.stderr.endswith("    sys.exit()\nerror: my agent, tick 3: it called sys.exit()\n")


def test_broken_pipes_do_not_stop_command(command_directory):
    process = start_command("example", "overfill_pipe", cwd=command_directory)
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 0
    assert (command_directory / "finished").exists()


@pytest.mark.parametrize(
    "command",
    [
        "agents.evaluate plugin:act --games 1 --workers 1",
        pytest.param("evolution.illuminate plugin:MyDomain --evaluations 10", marks=pytest.mark.slow),
    ],
)
def test_file_that_user_code_leaves_open_is_flushed_at_exit(command, tmp_path):
    write_files(tmp_path, {"plugin.py": UNCLOSED_FILE_SOURCE})
    run_command(*command.split(), cwd=tmp_path)
    assert (tmp_path / "log.txt").read_bytes() == b"buffered"
