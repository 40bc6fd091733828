"""The settings that all training methods share. `methods.TrainSettings` adds the methods' own options."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from agents.networks.module_rules import parse_rules
from agents.networks.network import Network, parse_network
from pacman_env.options import TEAM_HELP, GameOptions, replace_options
from pacman_env.sensors.loading import load_sensors
from pacman_env.sensors.names import SENSOR_SETS, sensor_table
from pacman_env.utils.files import prefix_errors
from pacman_env.utils.seeds import Seed

OBJECTIVES = ("pill_score", "ghost_score")
# Without `deaths`, the ghosts learn to avoid an agent that waits for them, which is useless against other agents.
GHOST_OBJECTIVES = ("score", "deaths")
# The built-in mutations in their default order, each with the settings that it reads.
MUTATION_SETTINGS = {
    "add_module": ("module_chance",),
    "add_neuron": ("neuron_chance",),
    "add_link": ("link_chance",),
    "perturb_weights": ("weight_chance", "weight_step"),
}
MUTATIONS = tuple(MUTATION_SETTINGS)
SELECTIONS = ("nsga2", "best", "random")
SIDES = ("pacman", "ghosts", "both")
MAX_OPPONENTS = 100
MAX_GENERATIONS = 100_000
MAX_GAMES_PER_GENERATION = 2_000_000
MAX_OBJECTIVES = 16


class Blueprint(NamedTuple):
    """The structure of a method's initial networks, and the modules that it may add.

    Attributes:
        modules: The initial number of modules.
        arbitration: How a module is chosen, as in `Network.arbitration`.
        has_preference: Whether each module has a preference neuron.
        module_mutations: A letter for each module mutation: D is a duplicate, P is fed by the previous module,
            R is random, and S is a split that leaves the behavior unchanged.
    """

    modules: int = 1
    arbitration: str = "preference"
    has_preference: bool = False
    module_mutations: str = ""


def describe_fraction(description: str) -> Meta:
    """Return the metadata of a setting from 0 to 1, with `description` as its help text."""
    return Meta(ge=0, le=1, description=description)


def describe_magnitude(description: str) -> Meta:
    """Return the metadata of a step size or factor from 0 to 1,000, with `description` as its help text."""
    return Meta(ge=0, le=1_000, description=description)


class NetworkSettings(GameOptions, kw_only=True):
    """The game, the network's sensors and modules, and the rates of the built-in mutations."""

    method: str = ""
    sensors: Annotated[
        str | tuple[str, ...] | None,
        Meta(
            description=f"the network's inputs: sensor sets ({', '.join(SENSOR_SETS)}), single sensors, and plug-ins "
            "as module:name (default: the mode's conflict set)"
        ),
    ] = None
    module_rules: Annotated[
        tuple[str, ...],
        Meta(description="MT, islands: a condition for each extra module, such as 'threat_1_distance <= 20'"),
    ] = ()
    module_chance: Annotated[float, describe_fraction("add_module: the probability of a new module")] = 0.1
    neuron_chance: Annotated[float, describe_fraction("add_neuron: the probability of a new neuron")] = 0.2
    link_chance: Annotated[float, describe_fraction("add_link: the probability of a new link")] = 0.4
    weight_chance: Annotated[float, describe_fraction("perturb_weights: the probability of perturbing a weight")] = 0.05
    weight_step: Annotated[float, describe_magnitude("perturb_weights: the standard deviation (sigma)")] = 1.0

    def load_sensors(self) -> None:
        """Trust, compile and validate users' sensors, and store references that work from any directory."""
        if not self.is_for_ghosts:
            self.sensors = load_sensors(self.sensors)
        parse_rules(self.module_rules, sensor_table(self.sensor_names))

    @property
    def is_for_ghosts(self) -> bool:
        """Whether the networks control the ghosts."""
        return False

    @property
    def sensor_set(self) -> str | tuple[str, ...]:
        """The sensors, in the form of `Network.sensors`."""
        return self.sensors or ()

    @property
    def sensor_names(self) -> tuple[str, ...]:
        """The name or reference of each input."""
        return SENSOR_SETS[self.sensors] if isinstance(self.sensors, str) else self.sensors or ()

    @property
    def input_count(self) -> int:
        """The number of sensors."""
        return len(self.sensor_names)


class CommonSettings(NetworkSettings, kw_only=True):
    """The settings of a training run, without the methods' options. `generations` and `games` default by method."""

    ghosts: Annotated[str | tuple[str, ...], Meta(description=f"ghost teams, in rotation: {TEAM_HELP}")] = "legacy"  # type: ignore[assignment]
    side: Annotated[str, Meta(description="the side to evolve: pacman, ghosts or both")] = "pacman"
    against: Annotated[
        tuple[str, ...],
        Meta(description="agents that the ghosts play, in rotation (default: champion; both: none)"),
    ] = ()
    hall_size: Annotated[int, Meta(ge=2, le=1_000, description="both: the hall of fame's capacity for each side")] = 160
    hall_opponents: Annotated[
        int, Meta(ge=0, le=MAX_OPPONENTS, description="both: past champions played per generation, besides the latest")
    ] = 3
    generations: Annotated[
        int,
        Meta(
            ge=1,
            le=MAX_GENERATIONS,
            description="the number of generations (default: 150 for splits and islands, else 80)",
        ),
    ] = None  # type: ignore[assignment]
    minutes: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None,
        Meta(description="a limit on the training time, without start-up and compilation; replaces generations"),
    ] = None
    population: Annotated[int, Meta(ge=2, le=10_000, description="offspring per generation or ES step")] = 100
    games: Annotated[
        int,
        Meta(
            ge=1,
            le=10_000,
            description="the games per evaluation, or per step of credit (default: 1 for splits and islands, else 10)",
        ),
    ] = None  # type: ignore[assignment]
    seed: Seed = 0
    start_from: Annotated[
        str | None, Meta(description="an agent or ghost team to fine-tune, by default in the game it was trained in")
    ] = None
    objectives: Annotated[
        tuple[str, ...],
        Meta(
            description="the objectives to maximize: columns of a game's results, or module:name "
            "(default: pill_score ghost_score; score deaths for the ghosts)"
        ),
    ] = OBJECTIVES
    mutations: Annotated[
        str | tuple[str, ...] | None,
        Meta(
            description=f"the mutation operators, in order: {', '.join(MUTATIONS)} or module:name "
            "(default: those four, or none for splits)"
        ),
    ] = None
    selection: Annotated[str, Meta(description=f"the survivor selection: {', '.join(SELECTIONS)} or module:name")] = (
        "nsga2"
    )
    parameters: Annotated[
        dict[str, int | float | bool | str] | tuple[str, ...],
        Meta(description="name=value pairs for plug-ins' keyword arguments and for the options of credit and neat"),
    ] = ()

    @property
    def is_for_ghosts(self) -> bool:
        """Whether the networks control the ghosts. The settings of a run of both sides are Ms. Pac-Man's."""
        return self.side == "ghosts"

    @property
    def blueprint(self) -> Blueprint:
        """The structure of the method's initial networks."""
        raise NotImplementedError

    @property
    def parameter_values(self) -> dict[str, int | float | bool | str]:
        """A copy of `parameters`, by name."""
        return dict(self.parameters)  # type: ignore[arg-type]  # TrainSettings converts a tuple to a dictionary

    @property
    def variants(self) -> list[GameOptions]:
        """The game against each ghost team. The champion's held-out evaluation uses the first."""
        teams = [self.ghosts] if isinstance(self.ghosts, str) else self.ghosts
        return [replace_options(self, {"ghosts": team}) for team in teams]

    @property
    def start_network(self) -> Network | None:
        """The network of `start_from`, or None."""
        if not self.start_from:
            return None
        with prefix_errors("start_from"):
            return parse_network(self.start_from)
