import pytest

from tests.helpers.commands import run_python


@pytest.mark.parametrize(
    ("module", "domain", "extra"),
    [("mujoco", "hexapod", "robots"), pytest.param("torch", "images", "images", marks=pytest.mark.slow)],
)
def test_domain_with_a_missing_extra_prints_the_install_command(module, domain, extra, tmp_path):
    script = f"import sys; sys.modules[{module!r}] = None; from evolution.illuminate import main; main()"
    process = run_python("-c", script, domain, cwd=tmp_path)
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1
    assert f'pip install ".[{extra}]"' in process.stderr
