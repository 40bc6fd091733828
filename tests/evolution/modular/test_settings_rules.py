import re

import pytest

from evolution.modular import TrainSettings, train
from tests.helpers.commands import run_in_process


@pytest.mark.parametrize(
    "line", ['against = ["untrusted.py"]', 'against = ["sb3:./model.zip"]', 'start_from = "untrusted.py"']
)
def test_stored_settings_cannot_name_code_by_its_path(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(TrainSettings(side="ghosts", against="starter", method="1M", population=4, games=1, generations=1), "run")
    (tmp_path / "untrusted.py").write_text("open('executed', 'w')\ndef act(view): 0", "utf-8")
    settings_file = tmp_path / "run/settings.toml"
    other_settings = re.sub(r"against = \[.*?\]", "", settings_file.read_text("utf-8"), flags=re.DOTALL)
    settings_file.write_text(f"{line}\n{other_settings}", "utf-8")
    assert "must be a built-in name" in run_in_process("evolution.train", "--out", "run", "--resume")
    assert not (tmp_path / "executed").exists()
