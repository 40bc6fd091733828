"""The rollout planner."""

import numpy as np

from agents import evaluate, load_agent, make_player
from agents.engine.planner import CHASE_HORIZON, SAVED_TICKS
from pacman_env import Game, GameOptions
from pacman_env.state import EndReason
from replays import open_replay
from tests.helpers.commands import SMALL_MAZE

TICK_COUNT = 600


def play_ticks(agent, alter_game=lambda game: None):
    """Return the moves, and the ticks simulated for each. `alter_game` changes only the state that the agent reads."""
    game = Game(seed=1)
    player = make_player(agent, game)
    moves = []
    simulated_ticks = []
    for _ in range(TICK_COUNT):
        snapshot = game.clone()
        alter_game(game)
        state_before = game.states.tobytes()
        move, _ = player.choose()
        assert game.states.tobytes() == state_before
        moves.append(move)
        if agent.budget:
            simulated_ticks.append(int(player.planners["simulated"][0]) - sum(simulated_ticks))
        game.restore(snapshot)
        game.step(move)
    return moves, simulated_ticks


def test_planner_neither_reads_nor_changes_the_game_rng_state():
    agent = load_agent("planner").planning(200)
    rng = np.random.default_rng(0)

    def randomize_rng_state(game):
        game.state.rng_state = rng.integers(2**63)

    moves, simulated_ticks = play_ticks(agent)
    assert play_ticks(agent, randomize_rng_state) == (moves, simulated_ticks)
    moves_without_planning, _ = play_ticks(agent.planning(0))
    assert moves != moves_without_planning


def test_planner_respects_its_budget():
    budget = 300
    ticks_per_round = 13 * CHASE_HORIZON
    _, simulated_ticks = play_ticks(load_agent("planner").planning(budget))
    assert TICK_COUNT * budget / 4 < sum(simulated_ticks) <= TICK_COUNT * budget + ticks_per_round
    assert max(simulated_ticks) <= SAVED_TICKS * budget + ticks_per_round


def test_planning_improves_a_weak_agent_reproducibly(tmp_path):
    options = GameOptions(mazes=(SMALL_MAZE,))
    planner = load_agent("starter").planning(300)
    baseline_report = evaluate("starter", options, games=12)
    report = evaluate(planner, options, games=12, workers=1, record=tmp_path, keep="best")
    assert report.mean_score > 1.5 * baseline_report.mean_score
    assert evaluate(planner, options, games=12, workers=3).mean_score == report.mean_score
    assert open_replay(next(tmp_path.iterdir())).game.state.score == report.max_score


def test_planner_simulates_nothing_after_the_game_is_over():
    game = Game()
    player = make_player("planner", game)
    game.state.end_reason = EndReason.CAUGHT
    player.choose()
    assert player.planners["simulated"][0] == 0
