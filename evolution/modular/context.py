"""The interface through which a method plays games and applies the run's operators."""

import math
import operator
import random
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

from agents.agent import load_stored_agent
from agents.engine.batch_runner import BatchRunner, GhostBatchRunner
from agents.engine.episode_stats import EpisodeStats, to_game_columns
from agents.engine.policy import Policy, build_network_policy
from agents.evaluation import compute_module_usage
from agents.networks.network import Network
from evolution.modular.clock import get_training_time
from evolution.modular.genome import find_unused_id, from_network, to_network
from evolution.modular.operators import Operators
from evolution.modular.selection import Result, copy_network
from evolution.modular.settings import MAX_GAMES_PER_GENERATION, CommonSettings
from evolution.modular.variation import Mutator, make_initial_genomes
from pacman_env.compiled.records import Array, RecordArray, allocate
from pacman_env.utils.errors import InputError, validate_integer
from pacman_env.utils.seeds import SeedStream, generate_game_seeds, make_python_rng
from pacman_env.utils.workers import WorkerPool, split_evenly

_MIN_JOBS_PER_WORKER = 4  # so that a few networks still keep every core busy

Runners = Sequence[BatchRunner | GhostBatchRunner]


class Context:
    """One generation of a run, as the interface of its method.

    Attributes:
        settings: The run's settings, which must not be changed.
        options: An instance of the method's `Options`, or None if it declares none.
        generation: The generation's number, from 1.
        rng: A generator for this generation. A method that draws all its random numbers from it has the same results
            with any number of workers and across a resume.
        game_count: The games played so far in this generation.
        tick_count: Their total length.
        play_seconds: Their wall time, without compilation.
    """

    def __init__(
        self,
        settings: CommonSettings,
        operators: Operators,
        workers: WorkerPool,
        generation: int,
        runners: Runners | None = None,
        options: Any = None,
    ) -> None:
        self.settings = settings
        self.options = options
        self.generation = generation
        self.rng: random.Random = make_python_rng(settings.seed, SeedStream.VARIATION, generation)
        self.game_count = 0
        self.tick_count = 0
        self.play_seconds = 0.0
        self.used_operators: set[str] = set()  # the names of their settings
        self._operators = operators
        self._workers = workers
        self._runners = runners or make_runners(settings)
        self._round_count = 0
        # Maps the `id` of a returned result to that result, which keeps the `id` valid, and the unmodified original.
        self._measured: dict[int, tuple[Result, Result]] = {}

    def first_networks(self, count: int) -> list[Network]:
        """Make initial networks.

        Args:
            count: The number of networks.

        Returns:
            The run's `start_from` followed by copies with perturbed weights, or else random networks of the method's
            `blueprint`.
        """
        return [to_network(genome, self.settings) for genome in make_initial_genomes(self.settings, count, self.rng)]

    def make_mutator(self, next_id: int) -> Mutator:
        """Return a `Mutator` with the run's mutations, for genomes whose hidden neurons have ids below `next_id`."""
        self.used_operators.add("mutations")
        return Mutator(self.settings, self.rng, next_id, self._operators.mutations)

    def mutated(self, network: Network) -> Network:
        """Apply the run's mutations to a copy of a network.

        Args:
            network: The parent, which is not changed.

        Returns:
            The child.

        Raises:
            InputError: If the method's `blueprint` cannot represent `network`, or a mutation fails.
        """
        genome = from_network(network, self.settings)
        self.make_mutator(find_unused_id(genome)).mutate(genome)
        return to_network(genome, self.settings)

    def select(self, results: Sequence[Result], count: int) -> list[int]:
        """Apply the run's selection.

        Args:
            results: The candidates.
            count: The number of survivors, which is limited to the number of candidates.

        Returns:
            The survivors' indices in `results`.

        Raises:
            InputError: If a user's selection fails.
        """
        self.used_operators.add("selection")
        return self._operators.select(results, min(count, len(results)), self.rng)

    def play(
        self, networks: Sequence[Network], games: int | None = None, *, shared: bool = False, stream: str = ""
    ) -> list[Result]:
        """Evaluate networks on new games.

        Args:
            networks: One or more networks.
            games: The number of games for each network. The default is the run's `games`.
            shared: Whether all networks play the same seeds.
            stream: With the run's seed and the generation, determines the games' seeds. By default each call of a
                generation has its own stream.

        Returns:
            Each network's result. Changing one does not change the run's log or champion.

        Raises:
            InputError: If a network is invalid or belongs to the other side, or `games` is out of range.
        """
        networks = list(networks)
        self._round_count += 1
        if not networks or not all(isinstance(network, Network) for network in networks):
            raise InputError(f"networks must be a list of one or more Network objects, not {networks!r:.60}")
        requested_count = self.settings.games if games is None else games
        game_count = validate_integer(requested_count, 1, MAX_GAMES_PER_GENERATION // len(networks), "games")
        networks = list(map(_copy_and_validate, networks))
        for index, network in enumerate(networks):
            if (network.side == "ghosts") != self.settings.is_for_ghosts:
                raise InputError(
                    f"networks[{index}] has the sensors of the side {network.side}, expected the run's sensors"
                )
        row_count = 1 if shared else len(networks)
        seeds = self.seeds(stream or f"{SeedStream.ROUND} {self._round_count}", self.generation, row_count, game_count)
        seeds = seeds.repeat(len(networks) // row_count, axis=0)
        all_stats = self.play_policies(lambda row: build_network_policy(networks[row]), seeds)
        mean_objectives = self.compute_objectives(all_stats).mean(axis=-1).T.tolist()
        results = []
        for network, stats, objectives in zip(networks, all_stats, mean_objectives, strict=True):
            usage = compute_module_usage(stats, len(network.modules))
            original = Result(network, float(stats["score"].mean()), tuple(objectives), usage)
            result = original.copy()
            self._measured[id(result)] = (result, original)
            results.append(result)
        return results

    def get_measured_result(self, result: Result) -> Result:
        """Return `result` as `play` measured it, or unchanged if it is not from this generation."""
        _, original = self._measured.get(id(result), (result, result))
        return original

    def seeds(self, stream: str, step: int, rows: int, games: int) -> Array:
        """Derive game seeds from the run's seed. They are independent of the seeds of held-out games.

        Args:
            stream: A name. Different streams are independent.
            step: An index within the stream. Different steps are independent.
            rows: The number of rows.
            games: The number of seeds in each row.

        Returns:
            A uint64 array of shape (rows, games).
        """
        seeds = generate_game_seeds(self.settings.seed, f"{SeedStream.TRAINING} {stream}", rows * games, step)
        return seeds.reshape(rows, games)

    def play_policies(
        self, make_policy: Callable[[int], RecordArray[Policy]], seeds: Array, opponent_offset: int | None = None
    ) -> Array:
        """Evaluate compiled policies. Opponents alternate by the column of `seeds`, so all policies meet the same ones.

        Args:
            make_policy: Returns the policy for a row index of `seeds`, as an array of one record.
            seeds: Shape (policy_count, game_count).
            opponent_offset: The opponent of column 0, modulo the number of opponents. By default it advances with
                the generation.

        Returns:
            An `EpisodeStats` record for each seed, in the shape of `seeds`.
        """
        policy_count, game_count = seeds.shape
        stats: Array = allocate(EpisodeStats, seeds.size).reshape(seeds.shape)
        runner_count = len(self._runners)
        offset = self.generation * game_count if opponent_offset is None else opponent_offset
        chunks = split_evenly(game_count, math.ceil(_MIN_JOBS_PER_WORKER * self._workers.count / policy_count))
        get_policy = cache(make_policy) if len(chunks) > 1 else make_policy

        def play_chunk(job: tuple[int, slice]) -> None:
            row, chunk = job
            policy = get_policy(row)
            if runner_count == 1:
                self._runners[0].play(policy, seeds[row, chunk], stats[row, chunk])
                return
            for column in range(chunk.start, chunk.stop):
                runner = self._runners[(offset + column) % runner_count]
                runner.play(policy, seeds[row, column : column + 1], stats[row, column : column + 1])

        start_time = get_training_time()
        self._workers.for_each(play_chunk, product(range(policy_count), chunks))
        self.play_seconds += get_training_time() - start_time
        self.game_count += seeds.size
        self.tick_count += int(stats["ticks"].sum())
        return stats

    def map_games(self, play_game: Callable[[Any, int], Any], stream: str, step: int) -> list[Any]:
        """Play the run's `games` games in parallel, with a custom game loop.

        Args:
            play_game: Called with an opponent's runner and a seed. Its result needs the attribute `stats`, an array of
                `EpisodeStats` records.
            stream: The stream of the seeds.
            step: The index within that stream, which also selects the opponents.

        Returns:
            The result of each call, in the order of the seeds.
        """
        game_count = self.settings.games
        seeds = self.seeds(stream, step, 1, game_count)[0].tolist()
        runners = [self._runners[(step * game_count + index) % len(self._runners)] for index in range(game_count)]
        start_time = get_training_time()
        results = list(self._workers.map(lambda job: play_game(*job), zip(runners, seeds, strict=True)))
        self.play_seconds += get_training_time() - start_time
        self.game_count += game_count
        self.tick_count += sum(int(result.stats["ticks"].sum()) for result in results)
        return results

    def compute_objectives(self, stats: Array) -> Array:
        """Return the objectives of the `EpisodeStats` records `stats`, with shape (objective_count, *stats.shape)."""
        columns = to_game_columns(stats.reshape(-1))
        return self._operators.compute_objectives(columns).reshape(-1, *stats.shape)


def make_runners(settings: CommonSettings, side: str = "") -> Runners:
    """Make a batch runner for each opponent of one side.

    Args:
        settings: The result of `resolve_settings`.
        side: The side whose networks are evaluated. The default is that of `settings`.

    Returns:
        For the ghosts, a runner for each agent in `against`. Otherwise, one for each team in `ghosts`.
    """
    if (side or settings.side) == "ghosts":
        return [GhostBatchRunner(settings.variants[0], load_stored_agent(agent)) for agent in settings.against]
    return [BatchRunner(variant) for variant in settings.variants]


def _copy_and_validate(network: Network) -> Network:
    """Return a validated copy of `network`, with NumPy scalars converted to `int` and `float`."""
    copy = copy_network(network)
    copy.links = [
        (operator.index(source), operator.index(target), float(weight)) for source, target, weight in network.links
    ]
    copy.check()
    return copy
