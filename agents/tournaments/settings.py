"""A tournament's settings. This module does not import numba, so `--help` starts quickly."""

from typing import Annotated

import msgspec
from msgspec import Meta

from pacman_env.utils.seeds import MAX_SEED

_SECONDS_PER_DAY = 86_400


class TournamentSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The games of a tournament, and the limits on each entry. Times exclude any wait for a free core."""

    games: Annotated[int, Meta(ge=1, le=100_000, description="games of each agent against each ghost team")] = 100
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED, description="the root seed of the games, as for evaluate")] = 0
    move_ms: Annotated[
        float,
        Meta(
            gt=0,
            le=1_000 * _SECONDS_PER_DAY,
            description="the time limit of a move, in milliseconds; a late move is replaced by the previous direction",
        ),
    ] = 40.0
    hang_seconds: Annotated[
        float, Meta(gt=0, le=_SECONDS_PER_DAY, description="a move that is late by this timeout ends the entry's game")
    ] = 2.0
    startup_seconds: Annotated[
        float,
        Meta(gt=0, le=_SECONDS_PER_DAY, description="the timeout for loading an entry, and for each game's first move"),
    ] = 20.0
    megabytes: Annotated[
        int, Meta(ge=400, description="the memory limit of an entry's process, of which the game uses about 250")
    ] = 1_000
