"""Results, and the built-in selections.

A selection, built in or a user's, receives `Result`s, a count and a generator, and returns the survivors' indices.
"""

import random
from collections.abc import Callable, Sequence

import msgspec

from agents.networks.network import Module, Network
from evolution.algorithms.nsga2 import rank_nsga2


class Result(msgspec.Struct):
    """The evaluation of one network.

    Attributes:
        network: The network.
        score: Its mean game score.
        objectives: Its mean of each of the run's objectives.
        usage: For each module, the fraction of the ticks in which it chose the move.
    """

    network: Network
    score: float
    objectives: tuple[float, ...]
    usage: list[float]

    def copy(self) -> Result:
        """Return a result that can be modified without changing this one."""
        return Result(copy_network(self.network), self.score, self.objectives, self.usage.copy())


Selection = Callable[[Sequence[Result], int, random.Random], list[int]]


def copy_network(network: Network) -> Network:
    """Return a copy of `network` whose links, modules and origin can be replaced without changing `network`."""
    modules = [Module(module.policy, module.preference) for module in network.modules]
    return msgspec.structs.replace(network, links=list(network.links), modules=modules, origin=dict(network.origin))


def select_nsga2(results: Sequence[Result], count: int, rng: random.Random) -> list[int]:
    """Select `count` of `results` by Pareto front, then by crowding distance, and return their indices.

    The best score always survives. The selection is deterministic, so `rng` does not advance.
    """
    ranks = rank_nsga2([result.objectives for result in results])
    selected = sorted(range(len(ranks)), key=ranks.__getitem__)[:count]
    (best_index,) = select_best(results, 1, rng)
    return selected if best_index in selected else [*selected[:-1], best_index]


def select_best(results: Sequence[Result], count: int, _rng: random.Random) -> list[int]:
    """Select the `count` `results` with the best scores, ignoring the objectives."""
    return sorted(range(len(results)), key=lambda index: -results[index].score)[:count]


def select_random(results: Sequence[Result], count: int, rng: random.Random) -> list[int]:
    """Select `count` of `results` uniformly at random from `rng`, as a baseline."""
    return rng.sample(range(len(results)), count)


def find_pareto_front(results: Sequence[Result]) -> list[Result]:
    """Return the result with the best score, then the rest of the Pareto front of `results` by descending score."""
    ranks = rank_nsga2([result.objectives for result in results])
    best_index, *other_indices = sorted(range(len(results)), key=lambda index: -results[index].score)
    return [results[best_index], *(results[index] for index in other_indices if ranks[index].front == 0)]
