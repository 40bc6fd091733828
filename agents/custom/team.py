"""Play users' ghost teams: Python objects that map a `StateView` to four directions."""

from typing import Any

import numpy as np

from agents.custom.player import call_reset
from agents.custom.python_files import instantiate_agent
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array, RecordArray, Table
from pacman_env.directions import Direction
from pacman_env.game import Game
from pacman_env.ghosts import encode_ghost_actions, get_decision_mask
from pacman_env.mazes.layout import Maze
from pacman_env.rules import is_over
from pacman_env.state import GHOST_COUNT, State
from pacman_env.state_view import StateView
from pacman_env.utils.errors import InputError, wrap_user_errors
from pacman_env.utils.seeds import SeedStream

KEEP_DIRECTIONS = encode_ghost_actions([Direction.NONE] * GHOST_COUNT)


class CustomTeam:
    """The `TeamPlayer` of a user's ghost team, which is called only on ticks when a ghost has a choice.

    Args:
        name: The team's name in error messages.
        source: A function, an object with an `act` method, or a class, which is instantiated once per game.
        game: A game with the options to play. Its state is overwritten to present each of the other games.
        game_count: The number of games that are played at once.

    Raises:
        UserCodeError: If the team cannot be instantiated or called.
    """

    def __init__(self, name: str, source: Any, game: Game, game_count: int = 1) -> None:
        self._name = name
        self._game = game
        self._actions = np.zeros(game_count, np.uint16)
        self._previous_calls: list[tuple[int | None, int]] = [(None, 0)] * game_count  # each game's seed and tick
        with wrap_user_errors(name):
            self._teams = [instantiate_agent(source) for _ in range(game_count)]
            self._act_functions = [getattr(team, "act", team) for team in self._teams]
            if not callable(self._act_functions[0]):
                raise InputError("a ghost team must be a function, or have an act method")

    def choose_actions(self, states: RecordArray[State]) -> Array:
        """Return the encoded ghost actions for each of `states`, in a buffer that the next call overwrites.

        Raises:
            UserCodeError: If the team raises an exception or returns invalid actions. It names the seed and tick.
        """
        game = self._game
        if fill_decision_masks(states, game.mazes, self._actions):
            for index in self._actions.nonzero()[0].tolist():
                if states is not game.states:
                    game.states[:] = states[index]
                self._actions[index] = self._call_act(index, int(game.state.seed), game.time)
        return self._actions

    def _call_act(self, index: int, seed: int, time: int) -> int:
        previous_seed, previous_time = self._previous_calls[index]
        self._previous_calls[index] = (seed, time)
        try:
            if seed != previous_seed or time <= previous_time:
                call_reset(self._teams[index], seed, SeedStream.GHOST_TEAM)
            actions = self._act_functions[index](StateView(self._game))
            return encode_ghost_actions(actions, KEEP_DIRECTIONS)
        except Exception, SystemExit:  # entering the context manager on every tick would be slow
            with wrap_user_errors(f"the ghosts {self._name}, seed {seed}, tick {time}"):
                raise


@kernel
def fill_decision_masks(games: Table[State], mazes: Table[Maze], masks: Table[int]) -> bool:
    """Set `masks` to the decision mask of each of `games`, and return whether any ghost has a choice.

    `mazes` has their maze tables. The mask of a game that is over is 0.
    """
    has_decision = False
    for index in range(len(games)):
        game = games[index]
        masks[index] = 0 if is_over(game) else get_decision_mask(game, mazes[game.maze])
        has_decision |= masks[index] != 0
    return has_decision
