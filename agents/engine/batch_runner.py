"""Play batches of games, on one thread or on all cores."""

import sys
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from agents.agent import Agent, Player, load_agent, make_player
from agents.custom.isolation import isolate_agent, isolate_team
from agents.custom.saved_model import SavedModel
from agents.engine.episode_stats import EpisodeStats
from agents.engine.ghost_network import NetworkTeam
from agents.engine.loop import choose_move, play_games, play_move
from agents.engine.policy import Policy, PolicyState, build_network_policy
from agents.engine.trajectory import Trajectory, sample_trajectory
from agents.teams import load_team
from pacman_env.compiled.records import Array, RecordArray, allocate
from pacman_env.game import Game, make_team_player
from pacman_env.mazes.tables import load_mazes
from pacman_env.options import MAX_MODULES, GameOptions, replace_options
from pacman_env.state import History, State, allocate_states
from pacman_env.utils.errors import InputError
from pacman_env.utils.plugins import is_reference
from pacman_env.utils.workers import WorkerDiedError, WorkerPool, resolve_worker_count, split_evenly

_GAMES_PER_JOB = 64  # small enough for a prompt response to Ctrl-C
_JOBS_PER_WORKER = 32  # so that no core waits long for the last job
_USER_CODE_LOCK = threading.RLock()  # a game with users' code seeds the global RNGs, so only one may run at a time


class Batch(NamedTuple):
    """The results of several games.

    Attributes:
        outcomes: Each game's `EpisodeStats`.
        steps: Each game's `Step` records, compressed with zlib, if they were requested.
        team_usage: Shape (games, modules): the number of decisions of each module of a ghost network.
    """

    outcomes: Array
    steps: list[bytes]
    team_usage: Array


class _ThreadBuffers(threading.local):
    """The records that a thread plays in. Allocating them for every game would hold the GIL for too long."""

    def __init__(self, states: RecordArray[State]) -> None:
        padded_states = states.repeat(3)  # so that no cache line is shared with another thread's game
        self.states = cast("RecordArray[State]", padded_states[1:2])
        self.policy_states = allocate(PolicyState, 2)
        self.histories = allocate(History)


class BatchRunner:
    """Plays compiled policies in one variant of the game. Threads may share an instance.

    Args:
        options: The game, including its ghost team.
    """

    def __init__(self, options: GameOptions) -> None:
        self._team = load_team(options.ghosts)
        self._options = replace_options(options, {"ghosts": self._team})
        self._buffers = _ThreadBuffers(allocate_states(options))
        self._team_policies = build_network_policy(self._team.network) if self._team.network else None
        _, self._mazes = load_mazes(options.mazes)
        self._scope = uuid.uuid4()

    def play(
        self,
        policies: RecordArray[Policy],
        seeds: Array,
        outcomes: Array | None = None,
        *,
        keep_steps: bool = False,
        team: RecordArray[Policy] | None = None,
    ) -> Batch:
        """Play one game per seed.

        Args:
            policies: The agent's policy, at index 0.
            seeds: The games' seeds, as uint64.
            outcomes: Zeroed `EpisodeStats` records to fill. By default, new ones are allocated.
            keep_steps: Whether to return each game's steps.
            team: A ghost network's policy at index 0, which replaces the team of the options.

        Returns:
            The games' results.

        Raises:
            UserCodeError: If a ghost team or a sensor of the user's fails.
        """
        if team is None and self._team.custom is not None:
            player_factory = partial(_PolicyPlayer, policies, allocate(PolicyState))
            game = _create_game(self._options, self._scope)
            return _play_tick_by_tick(player_factory, game, seeds, outcomes, self._scope, keep_steps=keep_steps)

        if team is None:
            team = self._team_policies
        if outcomes is None:
            outcomes = allocate(EpisodeStats, len(seeds))
        buffers = self._buffers
        team_usage = _allocate_team_usage(len(seeds))
        histories = allocate(History, len(seeds)) if keep_steps else buffers.histories
        play_games(
            policies, buffers.policy_states, buffers.states, self._mazes, seeds, outcomes, histories, team, team_usage
        )
        compressed_steps = []
        if keep_steps:
            for steps, tick_count in zip(histories["steps"], outcomes["ticks"], strict=True):
                compressed_steps.append(_compress_steps(steps[:tick_count]))
        return Batch(outcomes, compressed_steps, team_usage)

    def sample_trajectory(
        self, policies: RecordArray[Policy], rows: Array, temperature: float, seed: int
    ) -> Trajectory:
        """Play one game with a stochastic version of a network's policy.

        Args:
            policies: The agent's policy, at index 0.
            rows: The result of `get_activation_rows` for its network.
            temperature: The scale of the value gaps at which the second-best direction is sampled.
            seed: The game's seed.

        Returns:
            The recorded game.

        Raises:
            InputError: If the ghost team is written in Python.
        """
        if self._team.custom is not None:
            raise InputError(f"the method credit needs scripted or evolved ghosts, and {self._team.name} is in Python")
        states = self._buffers.states
        return sample_trajectory(policies, self._team_policies, rows, temperature, states, self._mazes, seed)

    def __reduce__(self) -> tuple[type[BatchRunner], tuple[GameOptions]]:
        return BatchRunner, (self._options,)  # without the maze tables, which are large


class GhostBatchRunner:
    """Plays ghost networks against one agent. Threads may share an instance.

    In its results, `score`, `pill_score` and `ghost_score` are negated, so that higher is better for the ghosts, and
    `module_ticks` counts the decisions of the ghost network's modules.

    Args:
        options: The game.
        agent: The opponent.
    """

    def __init__(self, options: GameOptions, agent: Agent) -> None:
        self._options = options
        self._agent = agent
        self._runner = BatchRunner(options)
        self._policies = None if agent.custom is not None or agent.budget else agent.build_policy()
        self._scope = uuid.uuid4()

    def play(self, team: RecordArray[Policy], seeds: Array, outcomes: Array | None = None) -> Batch:
        """Play one game per seed.

        Args:
            team: The ghost network's policy, at index 0.
            seeds: The games' seeds, as uint64.
            outcomes: Zeroed `EpisodeStats` records to fill. By default, new ones are allocated.

        Returns:
            The games' results, from the ghosts' side.

        Raises:
            UserCodeError: If an agent of the user's fails.
        """
        if self._policies is None:
            game = _create_game(self._options, self._scope)
            game.team = NetworkTeam(team, game)
            batch = _play_tick_by_tick(self._agent, game, seeds, outcomes, self._scope)
        else:
            batch = self._runner.play(self._policies, seeds, outcomes, team=team)
        for name in ("score", "pill_score", "ghost_score"):
            batch.outcomes[name] *= -1
        has_no_decision = ~batch.team_usage.any(axis=1)
        batch.team_usage[:, 0] += has_no_decision  # so that the usage fractions are always defined
        batch.outcomes["module_ticks"] = batch.team_usage
        return batch


def play_batches(
    agent: Agent, options: GameOptions, seeds: Array, workers: int | None, *, keep_steps: bool = False
) -> Iterator[Batch]:
    """Play one game per seed, in parallel.

    Args:
        agent: The agent.
        options: The game.
        seeds: The games' seeds, as uint64.
        workers: The number of cores, or None for all.
        keep_steps: Whether to return each game's steps.

    Yields:
        The results of consecutive slices of `seeds`, in order.

    Raises:
        UserCodeError: If the user's agent, ghost team or sensor fails.
        WorkerDiedError: If a worker process ends during a game.
    """
    team = load_team(options.ghosts)
    options = replace_options(options, {"ghosts": team})
    uses_processes = agent.custom is not None or team.custom is not None
    worker_count = resolve_worker_count(workers)
    if agent.custom is not None and not (agent.reference or isinstance(agent.custom, SavedModel)):
        worker_count = 1  # an object may have state that the caller inspects afterwards, so it stays in this process
    if team.source.startswith("__main__:"):
        worker_count = 1  # likewise a team that cannot be imported from a file

    scope = uuid.uuid4()
    if not (uses_processes or agent.budget):
        play = partial(BatchRunner(options).play, agent.build_policy(), keep_steps=keep_steps)
    elif agent.reference and worker_count > 1:
        play = partial(_play_by_reference, agent.name, agent.reference, options, scope, keep_steps=keep_steps)
    else:
        play = partial(_play_agent, agent, options, scope, keep_steps=keep_steps)

    games_per_job = 1 if agent.budget else _GAMES_PER_JOB
    job_count = max(worker_count * _JOBS_PER_WORKER, len(seeds) // games_per_job)
    jobs = [seeds[job_slice] for job_slice in split_evenly(len(seeds), job_count)]
    finished_count = 0
    try:
        with WorkerPool(min(worker_count, len(jobs)), processes=uses_processes) as pool:
            for batch in pool.map(play, jobs):
                finished_count += len(batch.outcomes)
                yield batch
    except WorkerDiedError as error:
        raise WorkerDiedError(f"{agent.name}, seed {seeds[finished_count]} or a later game: {error}") from error


class _PolicyPlayer(NamedTuple):
    policies: RecordArray[Policy]
    policy_states: RecordArray[PolicyState]
    game: Game

    def choose(self) -> tuple[int, int]:
        return choose_move(self.policies, self.policy_states, self.game.states, self.game.mazes)


def _allocate_team_usage(game_count: int) -> Array:
    return np.zeros((game_count, MAX_MODULES), np.int32)


def _compress_steps(steps: Array) -> bytes:
    return zlib.compress(steps.tobytes(), level=1)


def _play_by_reference(
    name: str, reference: str, options: GameOptions, scope: object, seeds: Array, *, keep_steps: bool
) -> Batch:
    return _play_agent(replace(load_agent(reference), name=name), options, scope, seeds, keep_steps=keep_steps)


def _play_agent(agent: Agent, options: GameOptions, scope: object, seeds: Array, *, keep_steps: bool) -> Batch:
    return _play_tick_by_tick(agent, _create_game(options, scope), seeds, None, scope, keep_steps=keep_steps)


def _create_game(options: GameOptions, scope: object) -> Game:
    """A new game instantiates a team's class, whose constructor may change module state."""
    if not is_reference(options.ghosts):
        return Game(options)
    with _USER_CODE_LOCK, isolate_team(options.ghosts, scope):
        return Game(options)


def _play_tick_by_tick(
    agent: Agent | Callable[[Game], Player],
    game: Game,
    seeds: Array,
    outcomes: Array | None,
    scope: object,
    *,
    keep_steps: bool = False,
) -> Batch:
    """`agent` may be a factory of players. Games with the same `scope` share a snapshot of users' module state."""
    if outcomes is None:
        outcomes = allocate(EpisodeStats, len(seeds))
    batch = Batch(outcomes, [], _allocate_team_usage(len(seeds)))
    for index, seed in enumerate(seeds.tolist()):
        if isinstance(game.team, NetworkTeam):
            game.team.usage = batch.team_usage[index]
        had_torch = "torch" in sys.modules
        outcome = _play_game(agent, game, seed, scope)
        if "torch" in sys.modules and not had_torch:  # imported during the game, too late to be seeded
            batch.team_usage[index] = 0
            outcome = _play_game(agent, game, seed, scope)
        batch.outcomes[index : index + 1] = outcome
        if keep_steps:
            batch.steps.append(_compress_steps(game.get_steps()))
    return batch


def _play_game(
    agent: Agent | Callable[[Game], Player], game: Game, seed: int, scope: object
) -> RecordArray[EpisodeStats]:
    from agents.custom.player import seed_agent_generators

    outcome = allocate(EpisodeStats)
    with ExitStack() as stack:
        if is_reference(game.options.ghosts) or (isinstance(agent, Agent) and agent.custom is not None):
            stack.enter_context(_USER_CODE_LOCK)
            stack.enter_context(seed_agent_generators(seed))
        if is_reference(game.options.ghosts):  # a class gets a new instance for each game, as an agent's class does
            stack.enter_context(isolate_team(game.options.ghosts, scope))
            game.team = make_team_player(game)
        game.reset(seed)
        if isinstance(agent, Agent):
            player = make_player(stack.enter_context(isolate_agent(agent, scope)), game)
        else:
            player = agent(game)
        while not game.over:
            move, module = player.choose()
            play_move(game.states, game.mazes, move, module, game.get_team_actions(), outcome, game.histories)
    return outcome
