"""A stored map or run imports no installed module that the user has not named."""

import sys
import tomllib

import msgspec
import pytest
import tomli_w

from evolution.domains import GymPolicy, PacMan, domain_of
from evolution.qd import illuminate
from pacman_env.utils.errors import InputError
from tests.helpers.commands import run_in_process

MODULE = "this"  # installed, and never imported otherwise
STORED_CHANGES = [
    {"domain": f"{MODULE}:s"},
    {"options": {"env": f"{MODULE}:CartPole-v1"}},
    {"options": {"features": f"{MODULE}:s"}},
]


@pytest.fixture
def run_directory(tmp_path, monkeypatch, reset_trust, skip_report):
    monkeypatch.delitem(sys.modules, MODULE, raising=False)
    reset_trust()
    return tmp_path / "run"


@pytest.mark.parametrize("changes", STORED_CHANGES)
def test_map_imports_no_installed_module(changes, run_directory):
    elite_map = illuminate(GymPolicy(max_steps=2), evaluations=1, workers=1).map
    elite_map.header.settings = msgspec.structs.replace(elite_map.header.settings, **changes)
    with pytest.raises(InputError, match="trust"):
        domain_of(elite_map)
    assert MODULE not in sys.modules


@pytest.mark.parametrize(
    "changes", [*STORED_CHANGES, *({name: f"{MODULE}:s"} for name in ("emitter", "archive", "start_from"))]
)
def test_resumed_run_imports_no_installed_module(changes, run_directory):
    illuminate(GymPolicy(max_steps=2), run_directory, name="gym", evaluations=1, workers=1)
    file = run_directory / "settings.toml"
    file.write_text(tomli_w.dumps(tomllib.loads(file.read_text("utf-8")) | changes), "utf-8")
    assert "trust" in run_in_process("evolution.illuminate", "gym", "--out", run_directory, "--resume")
    assert MODULE not in sys.modules


def test_map_cannot_make_gymnasium_import_a_local_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "untrusted.py").write_text("raise AssertionError", "utf-8")
    elite_map = illuminate(GymPolicy(max_steps=2), evaluations=1, workers=1).map
    elite_map.header.settings.options["env"] = "untrusted:CartPole-v1"
    with pytest.raises(InputError, match=r"needs the code in untrusted.*trust"):
        domain_of(elite_map)


def test_env_flag_trusts_a_local_module(run_directory, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "local_env.py").write_text("", "utf-8")
    flags = ("--env", "local_env:CartPole-v1", "--evaluations", 1, "--workers", 1, "--out", run_directory)
    assert run_in_process("evolution.illuminate", "gym", *flags) is None


@pytest.mark.parametrize("source", ["python", "flag", "config"])
def test_environment_module_that_the_user_names_is_imported(source, run_directory, tmp_path):
    environment_id = f"{MODULE}:CartPole-v1"
    command = ("evolution.illuminate", "gym", "--evaluations", 1, "--workers", 1, "--out", run_directory)
    (tmp_path / "config.toml").write_text(f'[options]\nenv = "{environment_id}"', "utf-8")
    if source == "python":
        GymPolicy(env=environment_id)
    else:
        flags = ("--env", environment_id) if source == "flag" else ("--config", tmp_path / "config.toml")
        assert run_in_process(*command, *flags) is None
    assert MODULE in sys.modules


def test_pacman_rules_apply_when_a_reference_names_the_domain():
    stored = {"domain": "evolution.domains.pacman.domain:PacMan", "options": {"ghosts": "untrusted.py"}}
    with pytest.raises(InputError, match="a stored ghosts must be"):
        PacMan.settings_rules.migrate(stored)
