"""Modular Ms. Pac-Man networks. The features describe the playing style."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import numpy as np
from msgspec import Meta

from agents.engine.batch_runner import BatchRunner
from agents.engine.episode_stats import EpisodeStats
from agents.networks.network import Network, parse_network
from agents.teams import load_team
from evolution.domains.pacman.encodings import TopologyEncoding, WeightEncoding
from evolution.domains.pacman.styles import STYLES, load_styles
from evolution.modular.methods import EVOLUTION_STRATEGY_METHODS, MM_NEAT_METHODS, NetworkSettings, TrainSettings
from evolution.modular.settings_rules import GAME_SETTINGS_RULES
from evolution.modular.start_from import embed_network, read_trained_game
from evolution.qd.domain import Domain, SketchLine
from evolution.qd.elite_map import MAP_FILE, load_map
from evolution.qd.guards import unchecked
from pacman_env.compiled.records import Array, RecordArray
from pacman_env.mazes.grid import inline_maze_files
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError, validate_choice
from pacman_env.utils.player_spec import PlayerKind, parse_player_spec
from pacman_env.utils.plugins import get_import_reference, is_reference, require_trusted
from pacman_env.utils.seeds import SeedStream, generate_game_seeds
from pacman_env.utils.settings import normalize_keys

_NETWORK_OPTIONS = ("method", "network", "sensors", "module_rules")
_MM_NEAT_DEFAULTS = {"evaluations": 50_000, "batch": 200, "initial": 400}


def _migrate_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Apply the game's migrations to the options, whether `stored` names this domain `pacman` or by a reference."""
    migrated = GAME_SETTINGS_RULES.migrate({**stored, "domain": "pacman"})
    return {name: stored[name] if name == "domain" else migrated[name] for name in stored}


def _add_trained_game(options: dict[str, Any]) -> dict[str, Any]:
    """Fill the unset game options from the game in which the option `network` was trained."""
    unset_names = GameOptions.__struct_fields__ - options.keys()
    if not options.get("network") or not unset_names:
        return options
    _, network = embed_network(options["network"], is_for_ghosts=False)
    game = read_trained_game(network, unset_names)
    if "ghosts" in game:
        game["ghosts"] = game["ghosts"][0]
    return game | options


def _read_network_options(map_path: Path) -> dict[str, Any]:
    """Return the options that define the genome encoding of the map in `map_path`."""
    stored_options = _migrate_settings({"options": load_map(map_path).header.settings.options})["options"]
    return require_trusted({name: stored_options[name] for name in _NETWORK_OPTIONS if name in stored_options})


@unchecked
class PacMan(Domain):
    """Ms. Pac-Man agents, by playing style. A genome is the weights of a fixed network, or an MM-NEAT genome."""

    class Options(NetworkSettings, kw_only=True):
        """The game, the type of network, and the features."""

        method: Annotated[
            str,
            Meta(
                description=f"islands or splits, to search weights, or MM-NEAT's {', '.join(MM_NEAT_METHODS)} "
                "(default: islands, or splits for a network with no module rules)"
            ),
        ] = ""
        network: Annotated[
            str | None, Meta(description="the agent whose network is the initial one (default: that of --start-from)")
        ] = None
        features: Annotated[
            tuple[str, ...], Meta(min_length=1, description=f"{', '.join(STYLES)}, or module:name of a function")
        ] = ("ghosts-eaten", "pace")
        ranges: Annotated[
            tuple[float, ...] | None,
            Meta(description="lower and upper bound of each feature (default: 0 1 for a function)"),
        ] = None
        games: Annotated[int, Meta(ge=1, le=1_000, description="games per evaluation")] = 4

        def __post_init__(self) -> None:
            if self.method:
                methods = (*EVOLUTION_STRATEGY_METHODS, *MM_NEAT_METHODS)
                self.method = validate_choice(self.method, methods, "method of a map")
            train_settings = self.to_train_settings()
            if train_settings.method == "splits" and not self.network:
                raise InputError("MAP-Elites does not split modules, so splits needs a network that is already trained")
            for name in NetworkSettings.__struct_fields__:
                setattr(self, name, getattr(train_settings, name))
            self.network = train_settings.start_from

        def to_train_settings(self) -> TrainSettings:
            """Return the settings of a training run with the same game and the same type of network."""
            settings: dict[str, Any] = {name: getattr(self, name) for name in NetworkSettings.__struct_fields__}
            if not self.method and not self.network:
                settings["method"] = "islands"
            return TrainSettings(**settings, start_from=self.network)

    score_name = "mean game score"
    noisy = True
    parallel = "threads"
    chunk = 4
    defaults = {"evaluations": 30_000, "emitter": "es", "sigma": 1.0, "repeats": 8}
    presets = {"paper": {"evaluations": 400_000}}
    settings_rules = GAME_SETTINGS_RULES._replace(migrate=_migrate_settings)

    def __init__(self, **options: Any) -> None:
        options = _add_trained_game(normalize_keys(options))
        if isinstance(options.get("network"), Network):
            options["network"] = options["network"].as_text()
        super().__init__(**options)
        self.options.load_sensors()
        self.options.ghosts = load_team(self.options.ghosts).source
        self._batch_runner = BatchRunner(self.options)
        self.options.mazes = inline_maze_files(self.options.mazes)
        self.options.features = tuple(
            get_import_reference(name) if is_reference(name) else validate_choice(name, STYLES, "feature")
            for name in self.options.features
        )
        self.styles = load_styles(self.options.features, self.options.ranges)
        self.features = [style.feature for style in self.styles]
        self._encoding: WeightEncoding | TopologyEncoding
        if self.options.method in MM_NEAT_METHODS:
            self._encoding = TopologyEncoding(self.options.to_train_settings())
            vars(self)["defaults"] = _MM_NEAT_DEFAULTS  # overrides the class variable for this instance
        else:
            self._encoding = WeightEncoding(self.options.to_train_settings())
        self.start = self._encoding.start

    @classmethod
    def resolve_start_from(
        cls, sources: Sequence[str], options: Mapping[str, Any]
    ) -> tuple[Sequence[str], dict[str, Any]]:
        """Derive the network to search from the first source of `--start-from`.

        Args:
            sources: Maps, run directories, agent files or names of agents.
            options: The options that were set explicitly.

        Returns:
            The sources to read genomes from, and the options with the first source's network. A first source that is
            neither a map nor a JSON file is only the option `network`.

        Raises:
            InputError: If the first source is a map that is corrupt or refers to code that is not trusted.
        """
        spec = parse_player_spec(sources[0])
        if spec.kind is PlayerKind.REFERENCE:
            return sources, dict(options)
        if spec.kind is PlayerKind.PATH and spec.path:
            suffix = spec.path.suffix.lower()
            if suffix == ".zip" or os.path.exists(spec.path / MAP_FILE):  # noqa: PTH110 - never raises, for any text
                return sources, _read_network_options(spec.path) | dict(options)
            if suffix == ".json":
                return sources, {"network": sources[0], **options}
        return sources[1:], {**options, "network": sources[0]}

    def random(self, count: int, rng: np.random.Generator) -> Any:
        """Sample `count` genomes from `rng`: the method's initial ones, or perturbations of the option `network`."""
        return self._encoding.sample(count, rng)

    def vary(self, parents: Array, rng: np.random.Generator) -> Any:
        """Return a child of each of the `parents`, by the mutation that training uses, with samples from `rng`."""
        return self._encoding.mutate(parents, rng)

    def build_network(self, genome: Any) -> Network:
        """Return the network of `genome`, with the domain's options as its origin."""
        network = self._encoding.decode(genome)
        network.origin = {"domain": "pacman", "options": msgspec.to_builtins(self.options) | {"network": None}}
        return network

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[list[float], list[list[float]]]:
        """Play `options.games` games with each network.

        Args:
            genomes: The genomes.
            seeds: For each genome, the seed from which its games' seeds are derived.

        Returns:
            Each network's mean score, and its features over those games.
        """
        scores = []
        features = []
        for genome, seed in zip(genomes, seeds.tolist(), strict=True):
            policy = self._encoding.build_policy(genome)
            game_seeds = generate_game_seeds(seed, SeedStream.MAP_GAMES, self.options.games)
            episodes = cast("RecordArray[EpisodeStats]", self._batch_runner.play(policy, game_seeds).outcomes)
            scores.append(float(episodes["score"].mean()))
            features.append([style.measure(episodes) for style in self.styles])
        return scores, features

    def sketch(self, genome: Any) -> list[SketchLine]:
        """Return the links of `genome`, with inputs at the bottom, hidden neurons in the middle and outputs on top."""
        network = self._encoding.decode(genome)
        output_count = sum(1 if module.preference is None else 2 for module in network.modules)
        hidden_count = network.neurons - network.inputs - output_count
        points = [
            ((index + 0.5) / layer_size, layer / 2)
            for layer, layer_size in enumerate((network.inputs, hidden_count, output_count))
            for index in range(layer_size)
        ]
        return [(*points[source], *points[target], weight) for source, target, weight in network.links]

    def picture(self, genome: Any, size: int) -> Array:
        """Render the trail of `genome` in a game with a fixed seed, colored by module, `size` pixels square."""
        from agents.view.video import render_thumbnail

        return render_thumbnail(self._encoding.decode(genome), self.options, size)

    def animate(self, genome: Any, path: Path, size: int) -> None:
        """Write a video of the start of that game of `genome` to `path`, `size` pixels wide."""
        from agents.view.video import write_gameplay_video

        write_gameplay_video([self._encoding.decode(genome)], self.options, path, size)

    def export(self, genome: Any) -> str:
        """Return the text of an agent file for `genome`."""
        return self.build_network(genome).to_json()

    def parse(self, text: str) -> Any:
        """Return the genome of the agent file `text`, or raise InputError if the encoding cannot represent it."""
        return self._encoding.encode(parse_network(text))
