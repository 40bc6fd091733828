"""The version, the citation and the Makefile."""

import importlib
import inspect
import re
import shutil
import subprocess
import sys

import pytest

from pacman_env.utils.errors import PACKAGES
from pacman_env.utils.provenance import __version__
from tests.helpers.commands import ROOT, posix_only, run_in_process


@pytest.mark.parametrize("package", PACKAGES)
def test_package_has_version(package):
    assert importlib.import_module(package).__version__ == __version__


def test_command_citation_and_changelog_agree_on_version(capsys):
    run_in_process("evolution.cli", "--version")
    citation = (ROOT / "CITATION.cff").read_text("utf-8")
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert capsys.readouterr().out == f"{__version__}\n"
    assert f"\nversion: {__version__}\n" in citation
    assert re.findall(r"^## (.*)", changelog, re.MULTILINE)[0] == __version__


def test_command_module_is_importable_and_calls_function_of_same_name():
    import evolution.illuminate as module
    from evolution import illuminate
    from evolution.domains import Sphere

    assert inspect.ismodule(module)
    assert callable(module.main)
    assert "workers" in inspect.signature(illuminate).parameters
    assert illuminate(Sphere(genes=4), evaluations=20, workers=1).log[-1]["evaluations"] == 20


@posix_only
def test_make_rejects_old_python_and_replaces_its_environment(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    old_python = tmp_path / ".venv/bin/python"
    old_python.parent.mkdir(parents=True)
    old_python.write_text(
        f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 9, 6)\nexec(sys.argv[2])\n", encoding="utf-8"
    )
    old_python.chmod(0o755)
    # This interpreter skips pip, which is slow and needs the network.
    new_python = tmp_path / "python"
    new_python.write_text(
        f'#!/bin/sh\n[ "$1" = -m ] && set -- "$@" --without-pip\nexec "{sys.executable}" "$@"\n', encoding="utf-8"
    )
    new_python.chmod(0o755)

    def run_make(python):
        return subprocess.run(["make", ".venv/installed", f"PYTHON={python}"], cwd=tmp_path, capture_output=True)

    assert b"needs Python 3.14 or later, not 3.9" in run_make(old_python).stderr
    run_make(new_python)
    version = subprocess.check_output([old_python, "-c", "import sys; print(sys.version_info[:2])"], text=True)
    assert version.strip() == str(sys.version_info[:2])
