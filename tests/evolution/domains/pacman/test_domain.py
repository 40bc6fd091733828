import json

import numpy as np
import pytest
from PIL import Image

from agents.agent import load_agent
from agents.evaluation import evaluate
from evolution.domains import PacMan, domain_of
from evolution.domains.pacman.styles import STYLES
from evolution.qd import Search, illuminate, load_map
from pacman_env.utils.errors import InputError
from tests.helpers.commands import LURING_NETWORK, MULTITASK_NETWORK, run_in_process

SMALL_RUN = ("evolution.illuminate", "pacman", "--evaluations", 4, "--batch", 4, "--games", 1, "--repeats", 1)


def get_levels(games):
    return games["levels_cleared"]


def get_scalar(games):
    return 1.0


def get_topology(network):
    return [(source, target) for source, target, _ in network.links]


def get_weights(network):
    return [weight for _, _, weight in network.links]


@pytest.fixture
def skip_report(monkeypatch):
    monkeypatch.setattr("evolution.qd.figures.run_report.write_report", lambda *_: None)


@pytest.mark.slow
def test_default_search_learns_and_the_exported_elite_keeps_its_score(tmp_path):
    result = illuminate(PacMan(games=1), tmp_path / "run", name="pacman", evaluations=3_000, instances=2)
    assert run_in_process("evolution.elite", tmp_path / "run", tmp_path / "agent.json") is None
    report = evaluate(tmp_path / "agent.json", games=300)
    assert abs(report.mean_score - result.log[-1]["best"]) < 4 * report.std_score / 16**0.5
    assert report.mean_score > 2_000


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"method": "2M"}, id="topologies"),
        pytest.param({"network": LURING_NETWORK}, id="weights", marks=pytest.mark.slow),
    ],
)
def test_every_style_varies_and_is_independent_of_the_worker_count(options):
    domain = PacMan(features=tuple(STYLES), games=1, **options)
    settings = {"evaluations": 90, "batch": 30, "repeats": 1}
    serial_features = illuminate(domain, workers=1, **settings).map.elites.features
    parallel_features = illuminate(domain, workers=2, **settings).map.elites.features
    assert np.array_equal(serial_features, parallel_features)
    assert (serial_features.std(axis=0) > 0).all()


@pytest.mark.parametrize(
    "settings", [{"emitter": "cma-mae", "instances": 1}, {"emitter": "iso-line"}, {"algorithm": "ea"}]
)
def test_weight_encoding_supports_other_emitters_and_baselines(settings):
    elite_map = illuminate(PacMan(games=1), evaluations=24, batch=8, repeats=1, **settings).map
    assert elite_map.elites.size > 0
    assert elite_map.header.settings.emitter == settings.get("emitter", "domain")


@pytest.mark.parametrize(
    "source", ["islands-blended", "champion-blended", LURING_NETWORK, MULTITASK_NETWORK], ids=range(4)
)
def test_first_genome_encodes_the_initial_network(source):
    agent = load_agent(source)
    domain = PacMan(network=source, mode=agent.options().mode)
    genome = Search(domain).ask()[0]
    assert np.array_equal(domain.parse(domain.export(genome)), genome)
    assert get_weights(domain.build_network(genome)) == pytest.approx(get_weights(agent.network), rel=1e-6)
    with pytest.raises(InputError, match=r"cannot (hold|represent)|differ from those of the network"):
        domain.parse(load_agent("paper-split").network.to_json())


def test_start_from_accepts_an_agent_an_elite_or_a_map_and_resumes(tmp_path, skip_report):
    def run_search(name, *flags):
        assert run_in_process(*SMALL_RUN, *flags, "--out", tmp_path / name) is None
        return load_map(tmp_path / name)

    topology = get_topology(load_agent("example").network)
    run_search("agent", "--start-from", "example")
    assert run_search("agent", "--resume", "--evaluations", 12).header.evaluations == 12
    elite_path = tmp_path / "elite.json"
    assert run_in_process("evolution.elite", tmp_path / "agent", elite_path) is None
    assert json.loads(elite_path.read_text(encoding="utf-8"))["origin"]["domain"] == "pacman"
    for name, source in (("map", tmp_path / "agent"), ("elite", elite_path)):
        domain = domain_of(run_search(name, "--start-from", source))
        assert get_topology(domain.build_network(domain.start)) == topology
    genomes = run_search("topologies", "--method", "2M", "--start-from", "example").elites.genomes
    assert all(len(genome["links"]) == len(topology) for genome in genomes)


def test_map_of_a_trained_network_uses_its_game_unless_an_option_changes_it():
    assert PacMan(network="champion-interleaved").options.mode == "interleaved"
    assert PacMan(network="champion-interleaved", mode="blended").options.mode == "blended"


def test_user_defined_feature_is_averaged_over_the_games():
    domain = PacMan(network="islands-blended", features=[get_levels, "pace"], ranges=[0, 4, 0, 0.2], games=20)
    assert [feature[:3] for feature in domain.features] == [("get_levels", 0, 4), ("pills per tick", 0, 0.2)]
    _, ((mean_levels, _),) = domain.evaluate(domain.start[None], np.arange(1))
    assert 1 < mean_levels < 3
    assert mean_levels * 20 == pytest.approx(round(mean_levels * 20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "splits"}, "splits needs a network"),
        ({"method": "credit"}, "unknown method of a map"),
        ({"network": "starter"}, "only from a network"),
        ({"weight_step": 2}, "weight_step has no effect"),
        ({"ranges": [0, 1]}, "ranges has 2 values, but the 2 features need 4"),
        ({"features": [get_scalar]}, "a number for each of 4 games"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        illuminate(PacMan(**options), evaluations=4)


@pytest.mark.parametrize("option", ["ghosts", "network"])
def test_stored_options_cannot_load_an_untrusted_file(option, tmp_path, skip_report, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_in_process(*SMALL_RUN, "--out", "run") is None
    (tmp_path / "untrusted.py").write_text("open('executed', 'w')\ndef act(view): 0", encoding="utf-8")
    elite_map = load_map("run")
    elite_map.header.settings.options[option] = "untrusted.py"
    with pytest.raises(InputError, match=r"trust\b|stored"):
        domain_of(elite_map)

    settings_path = tmp_path / "run/settings.toml"
    text = settings_path.read_text(encoding="utf-8").replace('ghosts = "legacy"\n', "")
    settings_path.write_text(text.replace("[options]\n", f'[options]\n{option} = "untrusted.py"\n'), encoding="utf-8")
    assert run_in_process("evolution.illuminate", "pacman", "--out", "run", "--resume")
    assert not (tmp_path / "executed").exists()


def test_elite_has_a_thumbnail():
    domain = PacMan(network="example")
    thumbnail = domain.picture(domain.start, 64)
    assert thumbnail.shape == (64, 64, 3)
    assert thumbnail.std() > 0


@pytest.mark.slow
def test_commands_write_thumbnails_and_a_video_of_an_elite(tmp_path):
    assert run_in_process(*SMALL_RUN, "--start-from", "example", "--out", tmp_path / "run") is None
    assert "data:image/jpeg" in (tmp_path / "run/map.html").read_text(encoding="utf-8")
    assert run_in_process("evolution.elite", tmp_path / "run", tmp_path / "elite.gif", "--size", 64) is None
    with Image.open(tmp_path / "elite.gif") as video:
        assert video.n_frames > 50
        assert video.width == 64
