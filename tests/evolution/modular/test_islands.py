from agents.agent import load_agent
from evolution.modular import Context, TrainSettings, islands, train
from evolution.modular.evolution_strategy import Strategy
from evolution.modular.islands import Islands
from evolution.modular.operators import Operators
from pacman_env.utils.workers import WorkerPool


def test_module_rules_alone_select_islands():
    result = train(TrainSettings(module_rules=["options == 0", "any_edible == 1"], generations=3, population=40))
    assert result.champion.origin["settings"]["method"] == "islands"
    assert len(result.champion.modules) == 3
    assert result.log[-1]["mean_score"] > 2_000
    assert result.log[-1]["games"] == 3 * (16 * 40 + 4 * 10)


def test_halving_keeps_the_islands_with_the_best_averaged_weights(monkeypatch):
    monkeypatch.setattr(islands, "HALVING_GENERATIONS", (1,))
    monkeypatch.setattr(islands, "STEPS_PER_GENERATION", 0)
    settings = TrainSettings(method="islands", population=2)
    trained = [weight for _, _, weight in load_agent("islands-blended").network.links]
    untrained = [0.0] * len(trained)
    averaged_weights = [untrained, trained, untrained, trained]
    method = Islands([Strategy(index, trained, weights) for index, weights in enumerate(averaged_weights)])
    context = Context(settings, Operators(settings), WorkerPool(1), 1, options=Islands.Options())
    first, second = method.advance(context)
    assert sorted(island.stream_index for island in method.islands) == [1, 3]
    assert first.score == second.score  # equal weights, on shared seeds
