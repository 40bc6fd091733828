"""Create replays from games' trajectories, and save the games that are played in a window."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from pacman_env.compiled.records import Array
from pacman_env.game import Game
from pacman_env.options import SCRIPTED_TEAMS, GameOptions, get_scripted_team, get_source_name, replace_options
from pacman_env.utils.files import validate_output_file
from replays.formats import compress_ghost_actions, compress_steps
from replays.replay import Replay
from replays.simulation import get_checksums, simulate


def record_game(game: Game, player: str = "") -> Replay:
    """Create a replay of the trajectory that led to a game's current state.

    Args:
        game: A game, finished or not. Ticks that `restore` has undone are not part of the replay.
        player: The name of Ms. Pac-Man's player.

    Returns:
        The replay, which `save` writes to a file.
    """
    return record_steps(game.options, int(game.state.seed), game.get_steps(), game.start_level, game.reseeds, player)


def record_steps(
    options: GameOptions,
    seed: int,
    steps: Array,
    level: int = 0,
    reseeds: Sequence[tuple[int, int]] = (),
    player: str = "",
) -> Replay:
    """Create a replay from logged steps, which are simulated to compute the checksums and the score.

    Args:
        options: The game's options. A ghost team that is not scripted is stored by name only.
        seed: The game's seed.
        steps: One `Step` record for each tick.
        level: The zero-based start level.
        reseeds: The tick and the new RNG state of each reseeding.
        player: The name of Ms. Pac-Man's player.

    Returns:
        The replay.
    """
    game = Game(replace_options(options, {"ghosts": get_scripted_team(options.ghosts)}), seed, level)
    tick_records = simulate(game, steps["move"], steps["module"], steps["ghost_actions"], reseeds)
    replay = Replay(
        player=player,
        ghost_player="" if options.ghosts in SCRIPTED_TEAMS else get_source_name(options.ghosts),
        game=game.options,
        level=level,
        seed=seed,
        reseeds=list(game.reseeds),
        ticks=len(steps),
        score=int(game.state.score),
        moves=compress_steps(steps["move"], steps["module"]),
        ghost_moves=compress_ghost_actions(steps["ghost_actions"]),
        checksums=get_checksums(tick_records).tobytes(),
    )
    replay.digest = replay.compute_digest()
    return replay


class Recorder:
    """Saves the games of one window, the first as FILE and later ones as FILE-2, FILE-3 and so on.

    Args:
        path: FILE, or None to save nothing.
        player: The name of Ms. Pac-Man's player.
        overwrite: Whether the first game may replace `path`. No other file is ever replaced.

    Raises:
        InputError: If `path` is not writable, or exists and `overwrite` is false.
    """

    def __init__(self, path: Path | None, player: str, *, overwrite: bool = False) -> None:
        self._path = path
        self._player = player
        self._overwrite = overwrite
        if path:
            validate_output_file(path, overwrite)

    def save_game(self, game: Game) -> None:
        """Save `game` and print the file's path, unless no tick has been played."""
        if self._path is None or game.time == 0:
            return
        replay = record_game(game, self._player)
        if self._overwrite:
            path = self._path
            replay.save(path)
        else:
            path = replay.save_as_new(_generate_numbered_paths(self._path))
        self._overwrite = False
        print(f"Recorded {game.time:,} ticks and {game.state.score:,} points in {path}", flush=True)


def _generate_numbered_paths(path: Path) -> Iterator[Path]:
    yield path
    for suffix in count(2):
        yield path.with_stem(f"{path.stem}-{suffix}")
