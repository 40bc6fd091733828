"""The replay file format: its fields, their encoding, and the migrations from earlier versions."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from pacman_env.compiled.records import Array
from pacman_env.directions import Direction
from pacman_env.game import describe_game_options
from pacman_env.ghosts import decode_ghost_actions
from pacman_env.mazes.grid import migrate_mazes_from_v1
from pacman_env.options import MAX_TICKS, GameOptions, replace_options
from pacman_env.utils.errors import InputError
from pacman_env.utils.files import AnyPath, write_file

FORMAT = "pacman-replay"
VERSION = 2
CHECKSUM_INTERVAL = 25  # ticks
CHECKSUM_DTYPE = np.dtype("<u2")
_GHOST_ACTIONS_DTYPE = np.dtype("<u2")
_MOVE_BITS = 3  # a tick's byte has the move in its low bits, and the module above them
_MOVE_MASK = (1 << _MOVE_BITS) - 1

NonNegativeInt = Annotated[int, Meta(ge=0)]
Tick = Annotated[int, Meta(ge=0, le=MAX_TICKS)]


class ReplayData(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The fields of a replay file and their encoding. `Replay` adds the notebook display.

    Attributes:
        format: The name of the file format.
        version: The version of the file format.
        player: The name of Ms. Pac-Man's player.
        ghost_player: The name of the ghost team, if it is not scripted.
        game: The game's options, with inline mazes and a scripted ghost team.
        level: The zero-based start level.
        seed: The game's seed.
        reseeds: The tick and the new RNG state of each reseeding `restore_state`.
        ticks: The number of ticks.
        score: The final score.
        moves: The result of `compress_steps`.
        ghost_moves: The result of `compress_ghost_actions`.
        checksums: A 16-bit running checksum of the states for every `CHECKSUM_INTERVAL` ticks, and for the last tick.
        digest: The result of `compute_digest`.
    """

    format: str = FORMAT
    version: int = VERSION
    player: str
    ghost_player: str = ""
    game: GameOptions
    level: int
    seed: NonNegativeInt
    reseeds: list[tuple[Tick, NonNegativeInt]]
    ticks: Tick
    score: int
    moves: bytes
    ghost_moves: bytes = b""
    checksums: bytes
    digest: int = 0

    def decode_steps(self) -> tuple[Array, Array]:
        """Decode `moves`.

        Returns:
            Ms. Pac-Man's moves and the modules that chose them, as uint8 arrays of shape (ticks,).

        Raises:
            InputError: If the field is truncated or corrupt.
        """
        packed = np.frombuffer(self._decompress(self.moves, 1, "moves"), np.uint8)
        moves = packed & _MOVE_MASK
        is_invalid = moves > Direction.NONE
        if is_invalid.any():
            raise InputError(f"the move at tick {np.argmax(is_invalid)} is not a direction")
        return moves, packed >> _MOVE_BITS

    def decode_ghost_actions(self) -> Array:
        """Decode `ghost_moves`.

        Returns:
            A uint16 array of shape (ticks,) in the format of `encode_ghost_actions`. It is all zeros if a scripted
            team controlled every ghost.

        Raises:
            InputError: If the field is truncated or corrupt.
        """
        if not self.ghost_moves:
            return np.zeros(self.ticks, np.uint16)
        content = self._decompress(self.ghost_moves, _GHOST_ACTIONS_DTYPE.itemsize, "ghost_moves")
        ghost_actions = np.frombuffer(content, _GHOST_ACTIONS_DTYPE).astype(np.uint16)
        for encoded in np.unique(ghost_actions):
            if any((action or 0) > Direction.NONE for action in decode_ghost_actions(encoded)):
                raise InputError(f"a ghost's action at tick {np.argmax(ghost_actions == encoded)} is not a direction")
        return ghost_actions

    def compute_digest(self) -> int:
        """Return a CRC-32 of the content, which does not depend on the file's whitespace or line endings."""
        game = self.game
        fields: list[Any] = [self.player, game.mode, game.rules, game.ghosts, game.mazes]
        fields += [self.level, self.seed, self.reseeds]
        # Fields that version 1 lacks are omitted at their defaults, so that its digests stay valid.
        if game.maze_order != "listed":
            fields.append(game.maze_order)
        if self.ghost_player or self.ghost_moves:
            fields += [self.ghost_player, self.ghost_moves]
        fields += [self.ticks, self.score, self.moves, self.checksums]
        return zlib.crc32(msgspec.json.encode(fields))

    def save(self, path: AnyPath) -> None:
        """Write the replay to `path` atomically, replacing any existing file."""
        write_file(path, msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")

    def save_as_new(self, paths: Iterable[Path]) -> Path:
        """Write the replay to the first path that does not exist. This is safe against concurrent writers.

        Args:
            paths: The candidate paths, in order of preference.

        Returns:
            The path that was written.

        Raises:
            InputError: If all of `paths` exist.
        """
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            try:
                self.save(path)
            except BaseException:
                path.unlink()
                raise
            return path
        raise InputError("cannot save the replay: all candidate paths already exist")

    def __repr__(self) -> str:
        game = describe_game_options(self.game, self.ghost_player[:80])
        return f"<Replay of {self.player:.80}: {game}; {self.score:,} points in {self.ticks:,} ticks>"

    def _repr_html_(self) -> str | None:
        """Return None, IPython's value for no HTML. The subclass `Replay` renders a video."""
        return None

    def _decompress(self, compressed: bytes, bytes_per_tick: int, field_name: str) -> bytes:
        decompressor = zlib.decompressobj()
        try:
            content = decompressor.decompress(compressed, bytes_per_tick * MAX_TICKS + 1)
        except zlib.error:
            raise InputError(f"{field_name} is corrupt: expected zlib-compressed data") from None
        if not decompressor.eof:
            raise InputError(f"{field_name} is truncated or corrupt: expected data for {self.ticks} ticks")
        if len(content) != bytes_per_tick * self.ticks:
            raise InputError(f"{field_name} has data for {len(content) // bytes_per_tick} ticks, expected {self.ticks}")
        return content


def compress_steps(moves: Array, modules: Array) -> bytes:
    """Return the field `moves` for each tick's element of `moves` and `modules`: one byte per tick, compressed."""
    return _compress((moves | modules << _MOVE_BITS).astype(np.uint8).tobytes())


def compress_ghost_actions(ghost_actions: Array) -> bytes:
    """Return the field `ghost_moves`: two bytes per tick, compressed, or empty if `ghost_actions` is all zeros."""
    if not ghost_actions.any():
        return b""
    return _compress(ghost_actions.astype(_GHOST_ACTIONS_DTYPE).tobytes())


def _compress(content: bytes) -> bytes:
    """Return the shorter result of two zlib strategies. For random moves, Huffman coding alone is shorter."""
    compressors = [zlib.compressobj(strategy=strategy) for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_HUFFMAN_ONLY)]
    return min((compressor.compress(content) + compressor.flush() for compressor in compressors), key=len)


def _migrate_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Convert the maze list to its current meaning, and recompute the digest if the stored one was valid."""
    # Random order accepts any number of mazes, so the complete list is decoded, as the stored digest requires.
    game = document.get("game")
    overrides = {"game": game | {"maze_order": "random"}} if isinstance(game, dict) else {}
    replay = msgspec.convert(document | overrides | {"format": FORMAT}, ReplayData)
    replay.game.maze_order = "listed"
    is_digest_valid = replay.digest == replay.compute_digest()
    replay.game = replace_options(replay.game, {"mazes": migrate_mazes_from_v1(replay.game.mazes, replay.game.rules)})
    replay.digest = replay.compute_digest() if is_digest_valid else -1
    return msgspec.to_builtins(replay)


MIGRATIONS = {1: _migrate_version_1}
