"""One interface for every type of agent, and the players that choose an agent's moves in one game."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from agents.custom.python_files import find_agent_reference
from agents.custom.saved_model import SavedModel
from agents.engine.loop import choose_move
from agents.engine.planner import DEFAULT_BUDGET, MAX_BUDGET, create_planner, plan_move
from agents.engine.policy import Policy, PolicyState, PolicyType, build_baseline_policy, build_network_policy
from agents.networks.network import Network, load_network, parse_network
from agents.networks.roles import module_roles
from pacman_env.compiled.records import RecordArray, allocate
from pacman_env.game import Game
from pacman_env.mazes.grid import validate_inline_mazes
from pacman_env.options import SHIPPED_TEAMS, GameOptions, get_source_name, replace_options, validate_stored_team
from pacman_env.utils.errors import InputError, select_wording, validate_integer
from pacman_env.utils.files import prefix_errors
from pacman_env.utils.player_spec import BUILT_IN_PREFIX, SB3_PREFIX, PlayerKind, parse_player_spec
from pacman_env.utils.plugins import get_import_reference, import_object, is_reference, require_trusted
from pacman_env.utils.settings import make_settings

BASELINES = {"random": PolicyType.RANDOM, "starter": PolicyType.STARTER}
PLANNER = "planner"
SHIPPED_DIRECTORY = Path(__file__).with_name("shipped")
# With these values a game can reach every listed maze, so any list of mazes is valid.
_PERMISSIVE_OPTIONS = {"rules": "competition", "maze_order": "random"}


@dataclass(frozen=True, repr=False)
class Agent:
    """A named agent, as `load_agent` returns it. Exactly one of `network`, `baseline` and `custom` is set.

        agent = load_agent("example").planning(500)
        agent.options(ghosts="random")  # the game that it was trained on, with other ghosts

    Attributes:
        name: The name in reports and replays.
        network: A direction-evaluator network.
        baseline: A built-in scripted policy.
        custom: A user's function, class, object or model.
        budget: The planner's simulated ticks per real tick, or 0 if the agent does not plan.
        reference: The absolute import reference of `custom`, if it was loaded from one.
    """

    name: str
    network: Network | None = None
    baseline: PolicyType | None = None
    custom: Any = None
    budget: int = 0
    reference: str = ""

    def __post_init__(self) -> None:
        if self.network and self.network.side == "ghosts":
            raise _make_wrong_side_error(self.name)

    @property
    def module_count(self) -> int:
        """The number of network modules, or 1 for any other agent."""
        return len(self.network.modules) if self.network else 1

    @property
    def module_roles(self) -> list[str]:
        """For each module, a short description of when it is selected."""
        return module_roles(self.network) if self.network else ["always"]

    def options(self, **changes: Any) -> GameOptions:
        """Return the options of the game that the agent was trained on. Unknown options have their defaults.

        Args:
            **changes: Fields of `GameOptions` to override.

        Raises:
            InputError: If a stored option or an override is invalid.
        """
        fields = {name: value for name, value in self._get_trained_fields().items() if name not in changes}
        # Whether the stored mazes are all reachable can be validated only after `changes` are applied.
        fields |= {name: value for name, value in _PERMISSIVE_OPTIONS.items() if name in changes}
        with prefix_errors(f"the game of {self.name}"):
            trained_options = make_settings(GameOptions, fields)
            validate_inline_mazes(trained_options.mazes)
            if self.network:
                trained_options.ghosts = validate_stored_team(trained_options.ghosts)
        return replace_options(trained_options, changes)

    def planning(self, budget: int) -> Agent:
        """Return a planner that uses this agent as its rollout policy.

        Args:
            budget: The simulated ticks per real tick. 0 disables planning.

        Raises:
            InputError: If `budget` is out of range, or the agent is Python code.
        """
        if self.custom is not None:
            raise InputError(f"{self.name} is written in Python, and only a network or a baseline can plan")
        budget = validate_integer(budget, 0, MAX_BUDGET, "the planner's budget")
        return replace(self, name=f"{self.name}, budget {budget}", budget=budget)

    def build_policy(self, *, compute_all_neurons: bool = False) -> RecordArray[Policy]:
        """Return a network or a baseline as an array of one `Policy` record, for the compiled game loop.

        Args:
            compute_all_neurons: Whether to also compute the neurons that no decision needs, for display.
        """
        if self.network:
            return build_network_policy(self.network, compute_all_neurons=compute_all_neurons)
        return build_baseline_policy(self.baseline or PolicyType.RANDOM)

    def _get_trained_fields(self) -> dict[str, Any]:
        if self.network:
            return self.network.game
        if self.custom is None:
            return {}
        from agents.custom.player import is_model

        if not is_model(self.custom):
            return {}
        from agents.custom.models import get_training_options

        options = get_training_options(self.custom)
        return {name: options[name] for name in GameOptions.__struct_fields__ if name in options}

    def __repr__(self) -> str:
        if self.network:
            description = repr(self.network).strip("<>")
        else:
            description = "a baseline" if self.custom is None else "in Python"
        if self.budget:
            description += f", planning {self.budget:,} ticks per move"
        return f"<Agent {self.name}: {description}>"

    def _repr_html_(self) -> str | None:
        from agents.networks.diagram import network_figure
        from pacman_env.utils.figures import render_notebook_summary

        if not self.network:
            return None
        return render_notebook_summary([repr(self).strip("<>")], network_figure(self.network))


def list_built_in_names() -> list[str]:
    """Return the names of the baselines, the shipped networks and the planner."""
    shipped_names = sorted(path.stem for path in SHIPPED_DIRECTORY.glob("*.json"))
    return [*BASELINES, *shipped_names, PLANNER]


def load_agent(source: object) -> Agent:
    """Load an agent.

    Args:
        source: A built-in name, an agent file, a run directory, a Python file that defines `act`, an import reference
            (`module:name` or `file.py:name`), a Stable-Baselines3 model (`sb3:model.zip`), a `Network`, an `Agent`,
            or a Python function, class, object or model. A `Path` is never a built-in name.

    Returns:
        The agent.

    Raises:
        InputError: If `source` is missing, invalid or a ghost team, or if it is both a built-in name and a path in
            the working directory. Write `./champion` or `builtin:champion` in that case.
    """
    if isinstance(source, Agent):
        return source
    if isinstance(source, Network):
        source.check()
        return Agent("network", network=source)
    if not isinstance(source, str | os.PathLike):
        return Agent(getattr(source, "__name__", type(source).__name__), custom=source)
    spec = parse_player_spec(source, list_built_in_names())
    if spec.kind is PlayerKind.INLINE_NETWORK:
        return Agent(get_source_name(spec.text), network=parse_network(spec.text))
    path = spec.path if spec.path and spec.kind is PlayerKind.SB3_MODEL else Path(source)
    if spec.kind is PlayerKind.BUILT_IN and spec.text in list_built_in_names():
        if path.exists():
            alternatives = f"./{source} or {BUILT_IN_PREFIX}{spec.text}"
            raise InputError(f"{source} is a built-in agent and also a path; write {alternatives}")
        return _load_built_in_agent(spec.text)
    if spec.kind is PlayerKind.PYTHON_FILE and path.is_file():
        return load_agent(find_agent_reference(path))
    if spec.kind is PlayerKind.SB3_MODEL:
        model = SavedModel(str(path))
        return Agent(model.path.name, custom=model)
    if path.suffix.lower() == ".zip" and path.is_file():
        raise InputError(
            f"{path} is not an agent file. A Stable-Baselines3 model contains pickles, which can run any code; "
            f"if this is a model that you trust, write {SB3_PREFIX}{path}"
        )
    if path.is_dir():
        path /= "champion.json"
    if path.exists() or not isinstance(source, str):
        return Agent(path.name, network=load_network(path))
    if spec.kind is PlayerKind.REFERENCE:
        agent = load_agent(import_object(source))
        reference = "" if agent.custom is None else get_import_reference(source)
        return replace(agent, name=source, reference=reference)
    if (name := source.strip().lower()) in SHIPPED_TEAMS:
        raise _make_wrong_side_error(name)
    built_in_names = ", ".join(list_built_in_names())
    raise InputError(f"no agent {str(path)!r}: expected a file, module:name, or one of {built_in_names}")


def get_agent_source(source: object) -> str:
    """Return a string from which `load_stored_agent` loads the same agent, in any directory and process.

    Args:
        source: Any argument of `load_agent`.

    Returns:
        A built-in name, an absolute import reference, or a network as inline JSON.

    Raises:
        InputError: If the agent cannot be loaded, or is a planner other than the built-in one.
    """
    # These are this function's own results, so a file of the same name must not shadow them.
    if isinstance(source, str) and source in (*BASELINES, PLANNER):
        return source
    agent = load_agent(source)
    if agent.budget:
        if agent.name != PLANNER:
            raise InputError(f"the only planning agent that settings can store is {PLANNER}, not {agent.name}")
        return PLANNER
    if agent.custom is not None:
        return get_import_reference(agent.name if is_reference(agent.name) else agent.custom)
    if agent.network:
        return agent.network.as_text(agent.name)
    return PolicyType(agent.baseline or PolicyType.RANDOM).name.lower()


def load_stored_agent(source: str) -> Agent:
    """Load an agent that a stored file names.

    Args:
        source: A result of `get_agent_source`.

    Raises:
        InputError: If `source` is a path, or refers to code that is not trusted.
    """
    spec = parse_player_spec(source, list_built_in_names())
    if not spec.is_storable:
        expected = "a built-in name, a reference or an inline network"
        raise InputError(f"a stored agent must be {expected}, not {source!r:.200}")
    if spec.kind is PlayerKind.BUILT_IN:
        return load_agent(BUILT_IN_PREFIX + spec.text)
    return load_agent(require_trusted(source))


class Player(Protocol):
    """An agent that is bound to one game."""

    def choose(self) -> tuple[int, int]:
        """Return the move for the game's current state, and the index of the module that chose it.

        Call it once per tick, since it advances the agent's recurrent state.
        """


class CompiledPlayer:
    """The `Player` of a network or a baseline. `policy_states` has the activations of its last move."""

    def __init__(self, agent: Agent, game: Game) -> None:
        self.agent = agent
        self.game = game
        self.policies = agent.build_policy(compute_all_neurons=True)
        self.policy_states = allocate(PolicyState)

    def choose(self) -> tuple[int, int]:
        """Return the move and the index of the module that chose it."""
        return choose_move(self.policies, self.policy_states, self.game.states, self.game.mazes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Rebuild the policy, since its addresses of user-defined sensors are valid in one process only."""
        vars(self).update(state)
        self.policies = self.agent.build_policy(compute_all_neurons=True)


class PlanningPlayer(CompiledPlayer):
    """A `Player` that searches with rollouts on a copy of the game's state."""

    def __init__(self, agent: Agent, game: Game) -> None:
        super().__init__(agent, game)
        self.planners = create_planner(agent.budget)
        self._rollout_states = game.states.copy()
        self._rollout_policy_states = allocate(PolicyState)

    def choose(self) -> tuple[int, int]:
        """Return the next move of the best plan, and the index of the network's module for that move."""
        return plan_move(
            self.planners,
            self.policies,
            self.policy_states,
            self.game.states,
            self._rollout_policy_states,
            self._rollout_states,
            self.game.mazes,
        )


def make_player(source: object, game: Game) -> Player:
    """Bind an agent to a game.

    Args:
        source: Any argument of `load_agent`.
        game: The game to choose moves in, such as `env.unwrapped.game`.

    Returns:
        A player. It reads `game` and never steps it.

    Raises:
        InputError: If the agent cannot be loaded or instantiated.
    """
    agent = load_agent(source)
    if agent.custom is not None:
        from agents.custom.player import CustomPlayer  # imports the observation code, which networks do not need

        return CustomPlayer(agent.name, agent.custom, game)
    return PlanningPlayer(agent, game) if agent.budget else CompiledPlayer(agent, game)


def _make_wrong_side_error(name: str) -> InputError:
    option = select_wording(command="--ghosts", python="the option ghosts")
    return InputError(f"{name} is a ghost team and cannot play Ms. Pac-Man; pass it to {option}")


def _load_built_in_agent(name: str) -> Agent:
    if name in BASELINES:
        return Agent(name, baseline=BASELINES[name])
    if name == PLANNER:
        return replace(_load_built_in_agent("champion"), name=name, budget=DEFAULT_BUDGET)
    return Agent(name, network=load_network(SHIPPED_DIRECTORY / f"{name}.json"))
