import json

import pytest

from agents.evaluation import evaluate
from evolution.runs.provenance import read_segments
from evolution.studies import make_study, run_study, write_report
from evolution.studies.jobs import make_job
from pacman_env.utils.errors import InputError
from pacman_env.utils.provenance import get_provenance
from tests.helpers.commands import run_command, run_in_process
from tests.helpers.studies import read_results

DOMAIN_TEMPLATE = """
from pathlib import Path
from evolution.domains.sphere import Sphere

class ConstantScore(Sphere):
    def evaluate(self, genomes, seeds):
        scores, features = super().evaluate(genomes, seeds)
        return 0 * scores + {score}, features
"""
TEAM_TEMPLATE = """
from pathlib import Path

def act(game):
    return [{direction}] * 4
"""


@pytest.fixture(autouse=True)
def skip_drawing(monkeypatch):
    monkeypatch.setattr("evolution.studies.page.encode_figure", lambda *_: b"")


def write_domain(path, score):
    path.parent.mkdir(exist_ok=True)
    path.write_text(DOMAIN_TEMPLATE.format(score=score), encoding="utf-8")
    return f"{path}:ConstantScore"


def read_stored_state(study_directory):
    return read_results(study_directory), (study_directory / "study.json").read_bytes(), read_segments(study_directory)


def make_small_study(seeds=1, **settings):
    return make_study(genes=4, evaluations=20, seeds=seeds, **settings)


def test_edited_code_is_rejected_unless_allowed_and_is_then_recorded(tmp_path):
    study_directory = tmp_path / "out"
    run_study(make_small_study(domain=write_domain(tmp_path / "edited.py", 1)), study_directory, workers=1)
    assert read_segments(study_directory)[0].versions == get_provenance()
    assert "changed-code" not in write_report(study_directory).tables
    before = read_stored_state(study_directory)

    write_domain(tmp_path / "edited.py", 20)
    command = ("evolution.study", "--out", study_directory, "--resume", "--seeds", 2, "--workers", 1)
    error = run_in_process(*command)
    assert "edited.py of condition default changed" in error
    assert "--allow-code-change" in error
    assert read_stored_state(study_directory) == before

    assert run_in_process(*command, "--allow-code-change") is None
    segment = read_segments(study_directory)[-1]
    assert segment.start == 1
    assert segment.changed_code == ["edited.py of condition default"]
    assert run_in_process(*command) is None
    report = write_report(study_directory)
    assert report.tables["changed-code"] == [{"condition": "default", "changed_code": "edited.py"}]
    assert f"numpy {get_provenance()['numpy']}" in report.page.read_text(encoding="utf-8")


@pytest.mark.slow
def test_code_without_results_may_be_fixed(tmp_path):
    study = make_small_study(domain=write_domain(tmp_path / "fixed.py", "1 / 0"))
    assert run_study(study, tmp_path / "out", workers=1).finished == 0
    write_domain(tmp_path / "fixed.py", 1)
    assert run_study(study, tmp_path / "out", workers=1) == (1, {})


@pytest.mark.slow
def test_new_data_file_counts_as_a_code_change(tmp_path):
    score = "Path(__file__).with_name('bonus.txt').exists()"
    study = make_small_study(domain=write_domain(tmp_path / "optional.py", score))
    run_study(study, tmp_path / "out", workers=1)
    (tmp_path / "bonus.txt").touch()
    with pytest.raises(InputError, match="the file list of condition default changed"):
        run_study(study, tmp_path / "out", workers=1)


@pytest.mark.slow
def test_no_run_starts_after_an_edit_during_the_study(tmp_path):
    score = "bool(Path(__file__).write_text(Path(__file__).read_text() + 'edited = True\\n'))"
    study = make_small_study(seeds=2, domain=write_domain(tmp_path / "live.py", score))
    failures = {"default/seed-2": "live.py changed while the study was running"}
    assert run_study(study, tmp_path / "out", workers=1) == (1, failures)


@pytest.mark.slow
def test_report_scores_champions_against_the_current_team_code(tmp_path, monkeypatch):
    team = tmp_path / "opponent.py"
    team.write_text(TEAM_TEMPLATE.format(direction=0), encoding="utf-8")
    (tmp_path / "later").mkdir()
    edited_team = tmp_path / "later/edited_opponent.py"
    edited_team.write_text(TEAM_TEMPLATE.format(direction="1 + 2"), encoding="utf-8")
    study_directory = tmp_path / "out"
    study = make_study(
        method="1M", population=4, games=1, generations=1, seeds=1, ghosts=f"{team}:act", tests={"few": {"games": 3}}
    )
    study.save(study_directory)
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 2)
    make_job(study.conditions["default"], 1).execute(study_directory / "default/seed-1", workers=1)
    stored = json.loads((study_directory / "default/seed-1/scores.json").read_text(encoding="utf-8"))
    before = write_report(study_directory, workers=1).tables
    assert before["runs"][0]["fresh_score"] == stored["mean_score"]

    team.write_bytes(edited_team.read_bytes())
    after = json.loads(run_command("evolution.report", study_directory, "--json", "--workers", 1))
    champion = study_directory / "default/seed-1/champion.json"
    options = {"ghosts": f"{edited_team}:act", "workers": 1}
    expected_test_score = evaluate(champion, games=3, **options).mean_score
    expected_held_out_score = evaluate(champion, games=stored["games"], seed=stored["seed"], **options).mean_score
    assert before["tests"][0]["score"] != expected_test_score
    assert stored["mean_score"] != expected_held_out_score
    assert after["tests"][0]["score"] == expected_test_score
    assert after["runs"][0]["fresh_score"] == expected_held_out_score
    assert after["changed-code"] == [{"condition": "default", "changed_code": "opponent.py"}]


@pytest.mark.slow
def test_training_run_resumes_with_an_edited_objective_only_if_allowed(tmp_path):
    objective = tmp_path / "objective.py"
    objective.write_text("def constant(games):\n    return 0 * games['score'] + 1", encoding="utf-8")
    settings = {"method": "1M", "population": 4, "games": 1, "seeds": 1, "objectives": f"{objective}:constant"}
    run_study(make_study(generations=1, **settings), tmp_path / "out", workers=1)
    objective.write_text("def constant(games):\n    return 0 * games['score'] + 20", encoding="utf-8")
    extended = make_study(generations=2, **settings)
    with pytest.raises(InputError, match=r"objective\.py of condition default changed"):
        run_study(extended, tmp_path / "out", workers=1)
    assert run_study(extended, tmp_path / "out", workers=1, allow_code_change=True) == (1, {})
    assert read_segments(tmp_path / "out/default/seed-1")[-1].changed_code == ["objective.py"]
