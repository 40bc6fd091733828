"""Play users' agents: Python objects that map an observation to an action."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from typing import Any, Literal

from agents.custom.python_files import get_class_file_settings, instantiate_agent
from pacman_env.directions import DIRECTION_COUNT
from pacman_env.game import Game
from pacman_env.gym.stepping import MAX_FRAMESKIP, get_info
from pacman_env.observations.observer import OBS_TYPES, Observer
from pacman_env.state_view import StateView
from pacman_env.utils.errors import InputError, validate_choice, validate_integer, wrap_user_errors
from pacman_env.utils.plugins.importing import expose_private_modules
from pacman_env.utils.seeds import SeedStream, generate_game_seeds, seed_global_rngs
from pacman_env.utils.threads import limit_threads

_STATE_OBS_TYPE = "state"


class CustomPlayer:
    """The `Player` of a user's agent. It passes the observations of the Gymnasium environment, or a `StateView`.

    Args:
        name: The agent's name in error messages.
        source: A function, a class, an object with an `act` method, or a model with a `predict` method.
        game: The game to choose moves in.

    Raises:
        UserCodeError: If the agent cannot be instantiated, or one of its settings is invalid.
    """

    def __init__(self, name: str, source: Any, game: Game) -> None:
        self.name = name
        self.game = game
        self._move: int | None = None
        with wrap_user_errors(name), expose_private_modules(source):
            self._agent = instantiate_agent(source)
            if is_model(self._agent):
                from agents.custom.models import ModelAgent

                self._agent = ModelAgent(self._agent, game.options)
            self._act = getattr(self._agent, "act", self._agent)
            if not callable(self._act):
                raise InputError("an agent must be a function, have an act method, or be a Stable-Baselines3 model")
            self._info_style = _get_argument_style(self._act, "info", index=1)
            self.sensors = self._get_setting("sensors")
            self._observer = self._make_observer()
            self._frameskip = validate_integer(self._get_setting("frameskip", 1), 1, MAX_FRAMESKIP, "frameskip")

    def choose(self) -> tuple[int, int]:
        """Return the agent's move, and the module index 0.

        Raises:
            UserCodeError: If the agent raises an exception or returns an invalid action. It names the seed and tick.
        """
        time = self.game.time
        is_first_move = time == 0 or self._move is None
        try:
            if is_first_move:
                call_reset(self._agent, int(self.game.state.seed), SeedStream.AGENT)
            if self._move is None or time % self._frameskip == 0:
                action = self._call_act(is_first_move)
                self._move = validate_integer(action, 0, DIRECTION_COUNT - 1, "the agent's action")
        except Exception, SystemExit:  # entering the context manager on every tick would be slow
            with wrap_user_errors(f"{self.name}, seed {self.game.state.seed}, tick {time}"):
                raise
        return self._move, 0

    def _get_setting(self, name: str, default: object = None) -> Any:
        return getattr(self._agent, name, get_class_file_settings(self._agent).get(name, default))

    def _make_observer(self) -> Observer | None:
        obs_types = [*OBS_TYPES, _STATE_OBS_TYPE]
        obs_type = validate_choice(self._get_setting("obs_type", "sensors"), obs_types, "observation type")
        frame_stack = self._get_setting("frame_stack")
        if obs_type != _STATE_OBS_TYPE:
            return Observer(self.game.options, obs_type, self.sensors, frame_stack=frame_stack)
        if frame_stack is not None:
            raise InputError(f"frame_stack is for sensors and images, not for obs_type {obs_type!r}")
        return None

    def _call_act(self, is_first_move: bool) -> Any:
        game = self.game
        observation = self._observer.observe(game.states, is_first_move)[0] if self._observer else StateView(game)
        if self._info_style is None:
            return self._act(observation)
        if self._info_style == "keyword":
            return self._act(observation, info=get_info(game))
        return self._act(observation, get_info(game))


def call_reset(agent: object, game_seed: int, stream: SeedStream) -> None:
    """Call the `reset` method of an agent or a ghost team, if it has one.

    Args:
        agent: The user's object.
        game_seed: The game's seed. It would reveal the ghosts' random moves, so `reset` receives a derived seed.
        stream: The stream of the derived seed.
    """
    reset = getattr(agent, "reset", None)
    if not reset:
        return
    seed = int(generate_game_seeds(game_seed, stream, 1)[0]) % 2**32
    match _get_argument_style(reset, "seed", index=0):
        case "keyword":
            reset(seed=seed)
        case "positional":
            reset(seed)
        case None:
            reset()


def is_model(agent: object) -> bool:
    """Return whether `agent` plays through `predict`, as in Stable-Baselines3. `act` and `__call__` take precedence."""
    is_function = callable(agent) and not hasattr(agent, "observation_space")  # an SB3 policy is callable too
    return hasattr(agent, "predict") and not hasattr(agent, "act") and not is_function


@contextmanager
def seed_agent_generators(game_seed: int) -> Iterator[None]:
    """Seed the global generators of `random`, NumPy and torch from `game_seed`, and limit libraries to one thread."""
    with seed_global_rngs(game_seed, SeedStream.AGENT), limit_threads():
        yield


def _get_argument_style(function: Callable[..., Any], name: str, index: int) -> Literal["keyword", "positional"] | None:
    """Return how `function` accepts the optional argument `name` at position `index`, or None if it does not."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[index:]
    except ValueError:  # a C function may have no signature
        return None
    for parameter in parameters:
        if parameter.name == name and parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            return "keyword"
    if not parameters or parameters[0].kind not in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
        return None
    is_required = parameters[0].default is Parameter.empty
    return "positional" if is_required or parameters[0].name == name else None
