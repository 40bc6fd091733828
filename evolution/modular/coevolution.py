"""Competitive coevolution: the two sides evolve in turn, each against a hall of fame of the other's champions.

Training against only the latest opponent can cycle. The hall of fame keeps earlier opponents in the fitness.
"""

from pathlib import Path

import msgspec

from agents.agent import load_agent
from agents.engine.batch_runner import BatchRunner, GhostBatchRunner
from agents.engine.policy import build_network_policy
from agents.networks.network import Network
from agents.teams import TEAM_CHAMPION
from evolution.modular.context import make_runners
from evolution.modular.formats import ChampionPair, Checkpoint
from evolution.modular.methods import TrainSettings
from evolution.modular.run_files import HALL_FILE, SCORES_FILE, delete_outdated_hall
from evolution.modular.training_run import HELD_OUT_GAME_COUNT, TrainingRun
from evolution.runs.checkpoint import RunState
from evolution.runs.directory import LogRow, write_table
from pacman_env.options import replace_options
from pacman_env.utils.errors import InputError
from pacman_env.utils.seeds import SeedStream, generate_game_seeds, make_python_rng
from pacman_env.utils.workers import WorkerPool

# The cross-play table divides its budget among all pairs of champions, within the limits for one pair.
CROSS_PLAY_GAME_BUDGET = 20_000
MIN_GAMES_PER_PAIR = 2
MAX_GAMES_PER_PAIR = 50


class CoevolutionRun(TrainingRun):
    """A run of both sides. The inherited attributes are those of Ms. Pac-Man's side.

    Attributes:
        ghost_run: The run of the ghosts' side.
        hall: The hall of fame, ending with the latest generation.
        cross_play_table: The mean score of each agent in the hall against each ghost team, after `compute_results`.
    """

    def __init__(
        self, settings: TrainSettings, pool: WorkerPool, held_out_game_count: int = HELD_OUT_GAME_COUNT
    ) -> None:
        super().__init__(settings, pool, held_out_game_count)
        self.ghost_run = TrainingRun(settings.make_ghost_settings(self._loaded.shared_parameters), pool)
        self.hall: list[ChampionPair] = []
        self.cross_play_table: list[LogRow] = []
        # Every generation also plays the opponents in the settings `ghosts` and `against`.
        self._fixed_pacman_runners = self.runners
        self._fixed_ghost_runners = make_runners(settings, "ghosts")

    @property
    def ghost_champion(self) -> Network:
        """A copy of the ghost network with the best score in the latest generation."""
        return self.copy_with_origin(self.hall[-1].ghosts)

    def advance(self) -> None:
        generation = len(self.log) + 1
        game = self.settings.variants[0]
        rng = make_python_rng(self.settings.seed, SeedStream.HALL_OF_FAME, generation)
        earlier_pairs = self.hall[:-1]
        sampled_pairs = rng.sample(earlier_pairs, min(self.settings.hall_opponents, len(earlier_pairs)))

        teams = [pair.ghosts for pair in self.hall[-1:] + sampled_pairs]
        pacman_runners = [BatchRunner(replace_options(game, {"ghosts": team})) for team in teams]
        self.runners = [*self._fixed_pacman_runners, *pacman_runners]
        super().advance()

        agents = [self.front[0].network, *(pair.pacman for pair in sampled_pairs)]
        ghost_runners = [GhostBatchRunner(game, load_agent(agent)) for agent in agents]
        self.ghost_run.runners = [*self._fixed_ghost_runners, *ghost_runners]
        self.ghost_run.advance()

        self._merge_ghost_log_row()
        self._add_to_hall(ChampionPair(generation, self.front[0].network, self.ghost_run.front[0].network))

    def state_dict(self) -> RunState:
        header, arrays = super().state_dict()
        ghost_header = self.ghost_run.state_dict().header
        return RunState(msgspec.structs.replace(header, ghosts=ghost_header, hall=self.hall), arrays)

    def load_state_dict(self, state: RunState) -> None:
        """Restore both sides and the hall of fame from `state`.

        Raises:
            InputError: If either side's checkpoint or the hall of fame is missing, corrupt or inconsistent.
        """
        super().load_state_dict(state)
        checkpoint: Checkpoint = state.header
        if not (checkpoint.ghosts and checkpoint.hall):
            raise InputError("ghosts or hall is missing, but a run of both sides needs them")
        if len(checkpoint.ghosts.log) != len(checkpoint.log):
            raise InputError(f"ghosts.log has {len(checkpoint.ghosts.log)} rows, expected {len(checkpoint.log)}")
        self.ghost_run.load_state_dict(RunState(checkpoint.ghosts, {}))
        self.hall = checkpoint.hall
        for index, pair in enumerate(self.hall):
            for side, network in (("pacman", pair.pacman), ("ghosts", pair.ghosts)):
                network.check()
                if network.side != side:
                    raise InputError(f"hall[{index}].{side} is a network of the side {network.side}")

    def compute_results(self) -> bool:
        self.cross_play_table = self._evaluate_cross_play()
        return super().compute_results()

    def write_preview(self, run_directory: Path) -> None:
        super().write_preview(run_directory)
        if not (run_directory / SCORES_FILE).exists():
            self.ghost_champion.save(run_directory / TEAM_CHAMPION)

    def write_results(self, run_directory: Path) -> None:
        (run_directory / SCORES_FILE).unlink(missing_ok=True)
        self.ghost_champion.save(run_directory / TEAM_CHAMPION)
        hall_files = set()
        for pair in self.hall:
            for network in (pair.pacman, pair.ghosts):
                path = run_directory / f"hall/{network.side}-{pair.generation:06d}.json"
                self.copy_with_origin(network, pair.generation).save(path)
                hall_files.add(path)
        delete_outdated_hall(run_directory, hall_files)
        write_table(run_directory / HALL_FILE, self.cross_play_table)
        super().write_results(run_directory)

    def _merge_ghost_log_row(self) -> None:
        """Add the ghosts' latest generation to the latest log row."""
        row = self.log[-1]
        ghost_log = self.ghost_run.log
        ghost_row = ghost_log[-1]
        for column in ("games", "ticks"):  # running totals
            previous_total = ghost_log[-2][column] if len(ghost_log) > 1 else 0
            row[column] += ghost_row[column] - previous_total
        for column in ("seconds", "play_seconds"):
            row[column] = round(row[column] + ghost_row[column], 4)
        for column in ("best_score", "mean_score", "modules", "links"):
            row[f"ghosts_{column}"] = ghost_row[column]
        self._elapsed_seconds += ghost_row["seconds"]

    def _add_to_hall(self, latest: ChampionPair) -> None:
        """Append `latest`. To stay within `hall_size`, keep only every second earlier generation, then every fourth."""
        stride = 1 << ((latest.generation - 1) // self.settings.hall_size).bit_length()
        self.hall = [pair for pair in self.hall if pair.generation % stride == 0]
        self.hall.append(latest)

    def _evaluate_cross_play(self) -> list[LogRow]:
        """Play each agent in the hall against each ghost team in it."""
        hall = self.hall
        game_count = max(MIN_GAMES_PER_PAIR, min(MAX_GAMES_PER_PAIR, CROSS_PLAY_GAME_BUDGET // len(hall) ** 2))
        runner = BatchRunner(self.settings.variants[0])
        team_policies = [build_network_policy(pair.ghosts) for pair in hall]

        def evaluate_agent(pacman_pair: ChampionPair) -> list[LogRow]:
            policies = build_network_policy(pacman_pair.pacman)
            seeds = generate_game_seeds(
                self.settings.seed, SeedStream.HALL_GAMES, len(hall) * game_count, pacman_pair.generation
            )
            rows: list[LogRow] = []
            for ghost_pair, team, team_seeds in zip(hall, team_policies, seeds.reshape(-1, game_count), strict=True):
                scores = runner.play(policies, team_seeds, team=team).outcomes["score"]
                rows.append(
                    {
                        "pacman_generation": pacman_pair.generation,
                        "ghosts_generation": ghost_pair.generation,
                        "games": game_count,
                        "mean_score": round(float(scores.mean()), 1),
                    }
                )
            return rows

        return [row for rows in self._pool.map(evaluate_agent, hall) for row in rows]
