import msgspec
import numpy as np
import pytest

from agents.agent import load_agent
from agents.engine.batch_runner import BatchRunner
from agents.engine.policy import build_network_policy
from agents.engine.trajectory import SEGMENT_TICKS
from agents.evaluation import evaluate
from agents.networks.network import Module
from agents.networks.roles import module_roles
from evolution.modular import TrainSettings, train
from evolution.modular.policy_gradient import Backpropagation, Credit
from evolution.modular.training import resolve_settings
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError
from tests.helpers.commands import LURING_NETWORK, MULTITASK_NETWORK, ROOT
from tests.helpers.training_runs import PILL_SEEKER, read_run_files, sample_trajectory


def make_settings(agent, generations=1, **options):
    parameters = {"steps": 3, "warm_up": 2} | options
    return TrainSettings(method="credit", start_from=agent, generations=generations, parameters=parameters)


@pytest.mark.parametrize(
    ("agent", "ghosts"),
    [("champion-blended", "legacy"), pytest.param("example", "champion-ghosts", marks=pytest.mark.slow)],
)
def test_zero_temperature_matches_greedy_policy(agent, ghosts):
    network = load_agent(agent).network
    seeds = np.arange(3, dtype=np.uint64)
    greedy_stats = BatchRunner(GameOptions(ghosts=ghosts)).play(build_network_policy(network), seeds).outcomes
    for seed, expected in enumerate(greedy_stats):
        trajectory = sample_trajectory(network, seed, temperature=0.0, ghosts=ghosts)
        assert trajectory.outcomes.tobytes() == expected.tobytes()
        assert len(trajectory.decisions) == 0
        assert list(trajectory.segments["time"]) == list(range(0, expected["ticks"], SEGMENT_TICKS))


def test_python_ghost_team_is_rejected():
    with pytest.raises(InputError, match="needs scripted or evolved ghosts"):
        sample_trajectory(PILL_SEEKER, 0, ghosts=str(ROOT / "tests/agents/user_code/ghost_teams.py"))


def test_second_best_direction_is_sampled_with_its_softmax_probability():
    temperature = 0.1
    trajectories = [sample_trajectory(PILL_SEEKER, seed, temperature) for seed in range(60)]
    gradients = np.concatenate([trajectory.decisions["log_prob_gradient"] for trajectory in trajectories])
    pill_distances = np.concatenate([trajectory.activations[:, :, 1] for trajectory in trajectories])
    value_gaps = 20 * (pill_distances[:, 1] - pill_distances[:, 0])
    probabilities = 1 / (1 + np.exp(value_gaps / temperature))
    took_second = gradients < 0
    assert len(probabilities) > 3_000
    assert gradients * temperature + took_second == pytest.approx(probabilities, abs=1e-4)
    assert took_second.mean() == pytest.approx(probabilities.mean(), abs=0.02)


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    hidden_pairs = [(0, 5), (1, 5), (2, 5), (3, 5), (4, 5), (1, 6), (5, 6)]
    output_pairs = [(1, 7), (5, 7), (6, 7), (6, 8), (7, 8)]
    pairs = hidden_pairs + output_pairs
    weights = rng.normal(size=len(pairs))
    network = msgspec.structs.replace(
        PILL_SEEKER,
        neurons=9,
        links=[(*pair, weight) for pair, weight in zip(pairs, weights.tolist(), strict=True)],
        arbitration="rules",
        module_rules=("threat_1_distance <= 40",),
        modules=[Module(7), Module(8)],
    )
    trajectory = sample_trajectory(network, 1)
    decisions = trajectory.decisions
    advantages = rng.normal(size=len(trajectory.segments)).astype(np.float32)
    assert set(decisions["best_module"]) == {0, 1}

    def compute_surrogate(weights):
        activations = trajectory.activations.astype(float)
        sums = np.zeros(activations.shape)
        for (source, target), weight in zip(pairs, weights, strict=True):
            sums[..., target] += weight * activations[..., source]
            activations[..., target] = np.tanh(sums[..., target])
        values = sums[np.arange(len(decisions)), :, 7 + decisions["best_module"]]
        return (values[:, 0] - values[:, 1]) @ (decisions["log_prob_gradient"] * advantages[decisions["segment"]])

    steps = 1e-5 * np.eye(len(pairs))
    expected = [(compute_surrogate(weights + step) - compute_surrogate(weights - step)) / 2e-5 for step in steps]
    actual = Backpropagation(network, np.ones(len(pairs), bool)).compute_gradient(weights, trajectory, advantages)
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("source", [LURING_NETWORK, MULTITASK_NETWORK, "paper-split"])
def test_new_neurons_change_no_move_and_no_module_role(source):
    agent = load_agent(source)
    champion = train(make_settings(source, step_size=0)).champion
    assert champion.neurons >= agent.network.neurons + 16
    assert module_roles(champion) == module_roles(agent.network)
    assert list(evaluate(champion, games=4).per_game["score"]) == list(evaluate(agent, games=4).per_game["score"])


@pytest.mark.slow
def test_mean_score_increases():
    champion = train(make_settings(PILL_SEEKER, steps=120, warm_up=20, new_neurons=0, step_size=0.1)).champion
    assert evaluate(champion, games=100).mean_score > 1.5 * evaluate(PILL_SEEKER, games=100).mean_score


def test_results_do_not_depend_on_workers_or_resuming(tmp_path):
    result = train(make_settings(PILL_SEEKER, 3), tmp_path / "uninterrupted", workers=1)
    train(make_settings(PILL_SEEKER, 1), tmp_path / "resumed", workers=2)
    train(make_settings(PILL_SEEKER, 3), tmp_path / "resumed", workers=3, resume=True)
    assert read_run_files(tmp_path / "resumed") == read_run_files(tmp_path / "uninterrupted")
    assert result.log[-1]["games"] == 3 * (3 * 10 + 25)
    assert result.champion.links[1][2] != PILL_SEEKER.links[1][2]


def test_critic_layer_of_the_wrong_shape_is_rejected():
    settings = resolve_settings(make_settings(PILL_SEEKER))
    states = []
    train(settings, callback=lambda row: states.append(row.run.method.state_dict()))
    method = Credit.from_state_dict(states[0])
    method.validate_state(settings)
    method.critic.layers[1] = method.critic.layers[1][1:]
    with pytest.raises(InputError, match=r"shape \(63, 32\), expected float32 of shape \(64, 32\)"):
        method.validate_state(settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start_from": None}, "needs start_from"),
        ({"side": "both"}, "cannot train the ghosts"),
        ({"population": 10}, "population has no effect"),
        ({"objectives": ["ticks"]}, "objectives has no effect"),
        ({"parameters": {"temperature": 0}}, "temperature"),
        ({"parameters": {"critic": 1}}, "accepts the parameter critic"),
    ],
)
def test_unsupported_settings_are_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        train(TrainSettings(**{"method": "credit", "start_from": PILL_SEEKER, "generations": 1} | changes))
