import numpy as np
import pytest

from agents.networks.network import load_network
from evolution.studies.grid import PRESETS, load_study, make_study
from pacman_env.utils.errors import InputError
from tests.helpers.commands import LURING_NETWORK, SMALL_MAZE
from tests.helpers.studies import STUDY, write_study


def test_paper_preset_has_11_conditions_of_30_runs():
    study = load_study(PRESETS["paper"])
    assert study.seeds == list(range(1, 31))
    interleaved_names = [name for name in study.conditions if name.startswith("interleaved")]
    assert interleaved_names == [f"interleaved-{method}" for method in ("1M", "2M", "3M", "MMD", "MT2")]
    assert len(study.conditions) == 11
    for condition in study.conditions.values():
        assert (condition["generations"], condition["population"], condition["games"]) == (200, 100, 10)


def test_bom_crlf_case_and_whitespace_do_not_change_a_study(tmp_path):
    expected = load_study(write_study(tmp_path))
    text = "\ufeff\n" + STUDY.replace("method", "Method").replace('"2M"', '" 2m", "2M"').replace("[grid]", "[GRID]")
    text = text.replace("seeds = 2", 'seeds = "2"')
    (tmp_path / "study.toml").write_bytes(text.replace("\n", " \r\n").encode())
    assert load_study(tmp_path / "study.toml") == expected


def test_condition_names_are_unique_and_valid_directory_names(tmp_path):
    (tmp_path / "my maze.txt").write_text(SMALL_MAZE, encoding="utf-8")
    text = """
        [[grid]]
        population = [4, 8]
        [[grid]]
        method = "MT"
        module_rules = [["threat_1_distance <= 20"], ["threat_1_distance >= 20"]]
        [[grid]]
        mazes = [["./my maze.txt"]]
    """
    names = list(load_study(write_study(tmp_path, text)).conditions)
    assert names[:2] == ["population-4", "population-8"]
    assert len(names) == 5
    assert not any(set(name) & set("/<> ") for name in names)


def test_grid_can_override_the_shared_seeds(tmp_path):
    path = write_study(
        tmp_path, 'seeds = 1\n[[grid]]\nmethod = ["1M", "2M"]\n[[grid]]\nmethod = "2M"\nseeds = [3, 1, 2]'
    )
    runs = [(name, seed) for name, seed, _ in load_study(path).iter_runs(tmp_path)]
    assert runs == [("1M", 1), ("2M", 1), ("2M", 3), ("2M", 2)]
    assert load_study(path, seeds=5).size == 10


def test_lists_tables_and_objects_can_be_swept():
    def survival(games, power=1, weight=1):
        return weight * games["ticks"] ** power

    grids = [
        {"sensors": ["split", ["bias", "options"]]},
        {"objectives": ["score", ["pill_score", survival]]},
        {"objectives": survival, "parameters": {"power": [2, 3], "weight": 2}},
        {"start_from": [load_network(LURING_NETWORK)], "weight_step": np.array([0.5])},
        {"start_from": "builtin:example"},
    ]
    conditions = make_study(method="2M", grid=grids).conditions
    assert list(conditions) == [
        "split",
        "sensors-bias-options",
        "score",
        "objectives-pill_score-survival",
        "survival-power-2-weight-2",
        "survival-power-3-weight-2",
        "start_from-Network-weight_step-0.5",
        "start_from-example",
    ]
    assert conditions["survival-power-3-weight-2"]["parameters"] == {"power": 3, "weight": 2}


def test_grid_can_vary_domain_options(tmp_path):
    text = 'domain = "sphere"\nseeds = [7, 3]\n[grid]\ngenes = [4, 6]\nalgorithm = "EA"'
    study = load_study(write_study(tmp_path, text))
    assert study.seeds == [7, 3]
    gene_counts = {name: condition["options"]["genes"] for name, condition in study.conditions.items()}
    assert gene_counts == {"genes-4-ea": 4, "genes-6-ea": 6}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no settings"),
        ("seeds = 0", "seeds: Expected `int` >= 1"),
        ("seed = 3", "has seeds, not seed"),
        ("[tests]\nmazes = 3", "a named table per game"),
        ('[tests.far]\nghosts = "clyde"', "test far: unknown ghost team"),
        ("grid = 3", "grid must be a table"),
        ("[grid]\nmethod = []", "an empty list for method"),
        ('[grid]\nmetod = ["2M"]', "unknown setting 'metod'"),
        ('[grid]\nmode = ["blended", "interleaved"]\nmethod = "MT3"', "MT3 needs blended mode"),
        ('[[grid]]\nmethod = "2M"\n[[grid]]\ndomain = "sphere"', "every condition needs a domain, or none"),
        (f"[grid]\ngames = {list(range(1, 999))}\npopulation = {list(range(2, 999))}", "limit of 1,000 conditions"),
        ("seeds = 100000\n[grid]\ngames = [1, 2]", "limit of 100,000 runs"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_study_raises_an_error_that_names_the_file(tmp_path, text, message):
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        load_study(write_study(tmp_path, text))
