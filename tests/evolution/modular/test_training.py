"""The guarantees of `train`, for built-in methods and operators and for plug-ins."""

import pytest

from agents import evaluate
from evolution.modular import TrainSettings, islands, train
from evolution.modular.methods import METHODS
from evolution.studies import make_study, run_study
from pacman_env.utils.errors import InputError
from tests.helpers import training_plugins as plugins
from tests.helpers.commands import LURING_NETWORK
from tests.helpers.studies import read_rows
from tests.helpers.training_runs import TINY_SETTINGS, read_run_files

SHORT_STAGES = {"sensors": ["pill_distance", "options", "any_edible"], "heat_generations": 1, "races": 2}
CASES = {
    **{name: {"method": name} for name in METHODS if name != "credit"},  # see test_policy_gradient.py
    "splits": SHORT_STAGES,
    "MT": {"method": "MT", "module_rules": ["threat_1_distance <= 20"]},
    "ask and tell": {"method": plugins.HillClimber, "parameters": {"children": 2}},
    "advance": {"method": plugins.CrossEntropy},
    "one objective": {"method": "2M", "objectives": ["ticks"]},
    "three objectives": {"objectives": ["pill_score", "ghost_score", plugins.survival], **SHORT_STAGES},
    "mutations": {
        "method": "MMD",
        "mutations": ["add_module", plugins.shrink_policy_weights, plugins.perturb_with_global_rngs],
    },
    "mutated splits": {
        "mutations": ["add_neuron", "add_link", plugins.perturb_with_global_rngs],
        "link_chance": 1,
        **SHORT_STAGES,
    },
    "random selection": {"selection": "random", **SHORT_STAGES},
    "custom selection": {"method": "1M", "selection": plugins.select_smallest},
    "teams and mazes": {"method": "1M", "ghosts": ["random", "starter"], "maze_order": "random", "games": 3},
    "start_from": {"method": "MMD", "start_from": LURING_NETWORK},
}
SLOW_CASES = ("three objectives", "mutated splits", "random selection")


@pytest.mark.parametrize(
    "case_name", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW_CASES else name for name in CASES]
)
def test_results_do_not_depend_on_workers_or_resuming(case_name, tmp_path, monkeypatch):
    monkeypatch.setattr(islands, "HALVING_GENERATIONS", (2, 5))
    values = TINY_SETTINGS | CASES[case_name]
    result = train(TrainSettings(generations=7, **values), tmp_path / "uninterrupted", workers=1)
    train(TrainSettings(generations=3, **values), tmp_path / "resumed", workers=3)
    train(TrainSettings(generations=7, **values), tmp_path / "resumed", workers=2, resume=True)
    assert read_run_files(tmp_path / "resumed") == read_run_files(tmp_path / "uninterrupted")
    assert len(result.log) == 7
    assert evaluate(result.run_directory, games=5, seed=3).mean_score == result.fresh.mean_score


def train_front_links(**values):
    return [result.network.links for result in train(TrainSettings(**TINY_SETTINGS | values), workers=1).front]


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("MMD", {"module_chance": 1, "neuron_chance": 1, "link_chance": 1, "weight_chance": 1, "weight_step": 9}),
        ("2M", {"crossover_chance": 0, "selection": "random", "objectives": ["deaths", "task_changes"]}),
        ("islands", {"learning_rate": 1, "spread": 1, "distance_factor": 1, "hidden_factor": 1, "shared_noise": 1}),
        ("islands", {"decay": 0.1, "hot_steps": 1, "objectives": ["pill_score", "ghost_score", "ticks"]}),
        ("neat", {"parameters": {"weight_mutate_rate": 1}}),
    ],
)
def test_each_hyperparameter_changes_the_result(method, changes):
    budget = {"generations": 1} if method == "islands" else {"generations": 6, "population": 12}
    default_links = train_front_links(method=method, **budget)
    for name, value in changes.items():
        assert train_front_links(method=method, **budget, **{name: value}) != default_links, name


def test_resume_rejects_other_settings_and_a_corrupt_checkpoint_without_changing_the_run(tmp_path):
    values = {"method": "2M", "generations": 2, **TINY_SETTINGS}
    train(TrainSettings(**values), tmp_path)
    expected_files = read_run_files(tmp_path)
    with pytest.raises(InputError, match="seed = 3"):
        train(TrainSettings(**values | {"seed": 4}), tmp_path, resume=True)
    with pytest.raises(InputError, match="already run 2"):
        train(TrainSettings(**values | {"generations": 1}), tmp_path, resume=True)
    checkpoint = tmp_path / "checkpoint.zip"
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"links", b"LINKS", 1))
    with pytest.raises(InputError, match=r"checkpoint\.zip.*corrupt"):
        train(TrainSettings(**values), tmp_path, resume=True)
    assert read_run_files(tmp_path) == expected_files
    checkpoint.unlink()
    with pytest.raises(InputError, match="cannot resume"):
        train(TrainSettings(**values), tmp_path, resume=True)


@pytest.mark.slow
def test_local_class_and_hyperparameter_reach_the_runs_of_a_study(tmp_path):
    class LocalHillClimber(plugins.HillClimber):
        children: int = 1

    grids = [
        {"method": LocalHillClimber, "parameters": {"children": [1, 2]}},
        {"method": "1M", "weight_chance": [0, 1]},
    ]
    study = make_study(generations=2, population=4, games=1, seeds=1, grid=grids)
    assert run_study(study, tmp_path, workers=1) == (4, {})
    run_directories = [run_directory for _, _, run_directory in study.iter_runs(tmp_path)]
    game_counts = [read_rows(run_directory / "log.csv")[-1]["games"] for run_directory in run_directories]
    assert game_counts == ["4", "6", "16", "16"]
    assert read_run_files(run_directories[2])["log.csv"] != read_run_files(run_directories[3])["log.csv"]


def test_callback_receives_each_log_row():
    rows = []
    result = train(TrainSettings(method="1M", generations=2, **TINY_SETTINGS), callback=rows.append)
    assert rows == result.log


def test_result_and_settings_display_compactly_in_a_notebook():
    result = train(TrainSettings(method="1M", generations=2, **TINY_SETTINGS))
    _, labels = result.figure().axes[0].get_legend_handles_labels()
    assert "held-out games" in labels[-1]
    assert "<img" in result._repr_html_()
    assert len(repr(result)) < 100
    assert len(repr(TrainSettings(start_from=LURING_NETWORK))) < 300
