"""The adaptation task of a Ms. Pac-Man agent in a changed game or with a damaged sensor."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from agents.agent import load_agent
from agents.engine.batch_runner import play_batches
from agents.evaluation import evaluate
from agents.networks.module_rules import PAPER_RULES, rewrite_rules_for_zero_sensor
from agents.networks.network import Network
from agents.teams import load_team
from evolution.domains.common.recovery import AdaptationTask
from evolution.domains.pacman.domain import PacMan
from evolution.domains.registry import domain_of
from evolution.qd.adaptation import AdaptSettings
from evolution.qd.elite_map import EliteMap
from evolution.qd.genome_space import GenomeSpace
from pacman_env.compiled.records import Array
from pacman_env.mazes.grid import inline_maze_files
from pacman_env.options import get_game_fields, replace_options
from pacman_env.utils.errors import validate_choice, validate_integer
from pacman_env.utils.plugins import get_short_name
from pacman_env.utils.seeds import MAX_SEED, SeedStream, generate_game_seeds

SHIPPED_MAP = Path(__file__).with_name("map.zip")
DEFAULT_TRIAL_COUNT = 20
DEFAULT_GAMES_PER_TRIAL = 20
MAX_TRIAL_COUNT = 1_000
MAX_GAMES_PER_TRIAL = 10_000
_RELATIVE_PRIOR_STD = 0.25  # a fraction of the map's best score
_VIDEO_WIDTH = 600


class ChangedGame(AdaptationTask):
    """Find the elite that scores best in a game that differs from the map's.

    Args:
        elite_map: A map of `PacMan`.
        changes: The fields of `GameOptions` that differ.
        damage: The name of a sensor that is stuck at 0, if any.
        trials: The number of trials.
        games: The number of games per trial.
        seed: The seed of the held-out games of `evaluate_elite`.
        workers: The number of cores to use. The default is all of them.

    Raises:
        InputError: If the map is empty or refers to code that is not trusted, or an argument is invalid.
    """

    score_format = "6,.0f"

    def __init__(
        self,
        elite_map: EliteMap,
        changes: Mapping[str, Any],
        damage: str | None = None,
        *,
        trials: int = DEFAULT_TRIAL_COUNT,
        games: int = DEFAULT_GAMES_PER_TRIAL,
        seed: int = 0,
        workers: int | None = None,
    ) -> None:
        super().__init__(elite_map)
        self._domain = cast(PacMan, domain_of(elite_map))
        self._genomes = elite_map.decode_genomes(GenomeSpace(self._domain))
        self.options = replace_options(self._domain.options, changes)
        self.options.ghosts = load_team(self.options.ghosts).source
        self.options.mazes = inline_maze_files(self.options.mazes)
        self._stuck_sensor = None
        if damage:
            sensor_names = list(map(get_short_name, self._domain.options.sensor_names))
            self._stuck_sensor = validate_choice(get_short_name(damage), sensor_names, "sensor of this map")
        self._games_per_trial = validate_integer(games, 2, MAX_GAMES_PER_TRIAL, "games per trial")
        self._seed = seed
        self._workers = workers
        self.settings = AdaptSettings(
            rho=0.3,
            kappa=3,  # trials are cheap, so exploration has a high weight
            spread=_RELATIVE_PRIOR_STD * max(float(self.prior.max()), 1),
            good_enough=np.inf,  # noise would meet any finite threshold too early
            max_trials=validate_integer(trials, 1, MAX_TRIAL_COUNT, "trials"),
        )

    def build_network(self, row: int) -> Network:
        """Return the network of the elite in `row`, with the changed game as its origin and with the damage."""
        network = self._domain.build_network(self._genomes[row])
        network.origin["options"] |= get_game_fields(self.options)
        network.mode = self.options.mode
        return disable_sensor(network, self._stuck_sensor) if self._stuck_sensor else network

    def measure(self, row: int, rng: np.random.Generator) -> Array:
        """Return the score of the elite in `row` in each game of one trial, whose seeds derive from `rng`."""
        seeds = generate_game_seeds(int(rng.integers(MAX_SEED)), SeedStream.TRIAL_GAMES, self._games_per_trial)
        batches = play_batches(load_agent(self.build_network(row)), self.options, seeds, self._workers)
        return np.concatenate([batch.outcomes["score"] for batch in batches])

    def evaluate_elite(self, row: int) -> dict[str, Any]:
        """Return the held-out mean scores and 95% margins of the elite in `row` and of the best in the map."""
        result: dict[str, Any] = {}
        for name, elite_row in (("adapted", row), ("unadapted", self.map.best())):
            report = evaluate(self.build_network(elite_row), self.options, seed=self._seed, workers=self._workers)
            result[f"{name}_score"] = report.mean_score
            result[f"{name}_margin_95"] = report.margin_95
        result["fresh_games"] = report.games
        return result

    def write_comparison(self, row: int, output_directory: Path, format: str = "png") -> None:
        """Write the agent in `row`, and a GIF with the map's best elite to its left, into `output_directory`.

        No figure is written, so `format` is unused.
        """
        from agents.view.video import write_gameplay_video

        adapted_network = self.build_network(row)
        adapted_network.save(output_directory / "adapted.json")
        networks = [self.build_network(self.map.best()), adapted_network]
        write_gameplay_video(networks, self.options, output_directory / "before-after.gif", _VIDEO_WIDTH)


def disable_sensor(network: Network, sensor_name: str) -> Network:
    """Simulate a sensor that always reads 0.

    Args:
        network: The undamaged network.
        sensor_name: The short name of one of its sensors.

    Returns:
        A copy without the sensor's links, and with module rules in which the sensor is 0.
    """
    sensor_index = list(map(get_short_name, network.sensor_names)).index(sensor_name)
    return msgspec.structs.replace(
        network,
        links=[link for link in network.links if link[0] != sensor_index],
        arbitration="rules" if network.arbitration in PAPER_RULES else network.arbitration,
        module_rules=rewrite_rules_for_zero_sensor(network.rules, network.sensor_names, sensor_name),
    )
