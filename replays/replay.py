"""The public replay class, and reading it from a file."""

from pacman_env.mazes.grid import validate_inline_mazes
from pacman_env.options import SCRIPTED_TEAMS
from pacman_env.utils.errors import validate_choice
from pacman_env.utils.files import MEGABYTE, AnyPath, prefix_errors, read_versioned
from replays.formats import FORMAT, MIGRATIONS, VERSION, ReplayData


class Replay(ReplayData, kw_only=True):
    """A game, stored as its seed and its moves. A notebook displays it as a video.

    docs/reference/formats.md describes each field.

    Example:
        record_game(env.unwrapped.game, "my agent").save("mine.replay")
    """

    def _repr_html_(self) -> str:
        from replays.view.video import render_notebook_video

        return render_notebook_video(self)


def read_replay(path: AnyPath) -> Replay:
    """Read a replay file of any format version, without verifying its moves.

    Args:
        path: The file.

    Returns:
        The replay, which `Playback` can verify.

    Raises:
        InputError: If the file is not a valid replay, or refers to a maze file or to a team that is not scripted.
    """
    replay = read_versioned(path, Replay, FORMAT, VERSION, 20 * MEGABYTE, MIGRATIONS)
    with prefix_errors(path):
        validate_inline_mazes(replay.game.mazes)
        validate_choice(replay.game.ghosts, SCRIPTED_TEAMS, "scripted ghost team")
    return replay
