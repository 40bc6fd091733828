"""Finding, opening, verifying and seeking in replays."""

import base64
import codecs
import json

import msgspec
import numpy as np
import pytest

from pacman_env.utils.errors import InputError
from replays.formats import compress_steps
from replays.playback import open_replay, replay_files
from tests.helpers.commands import run_in_process


def test_verify_reports_first_mismatching_tick(long_replay_path, tmp_path):
    replay = open_replay(long_replay_path).replay
    moves, modules = replay.decode_steps()
    moves[1_010:1_020] ^= 2  # reverses these moves
    edited_path = tmp_path / "edited.replay"
    msgspec.structs.replace(replay, moves=compress_steps(moves, modules)).save(edited_path)
    error = run_in_process("replays.verify", long_replay_path, edited_path)
    assert "differs at tick 1025 (last matching checksum at tick 1000)" in error


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": 999_990}, "score is 999990, but"),
        ({"seed": 1}, "differs at tick"),
        ({"level": 99}, "level must be"),
        ({"ticks": 100}, "moves has data for 24000 ticks, expected 100"),
        ({"game": {"rules": "one-life"}}, "differs at tick"),
        ({"game": {"mazes": ["secret.txt"]}}, "must be a drawing"),
        ({"player": "me"}, "was edited"),
        ({"checksums": ""}, "checksums has 0 bytes, expected 1920"),
        ({"moves": base64.b64encode(b"invalid").decode()}, "moves is corrupt"),
        ({"version": 3}, "version 3"),
    ],
)
def test_edited_replay_raises_input_error(fields, message, long_replay_path, tmp_path):
    path = tmp_path / "edited.replay"
    path.write_text(json.dumps(json.loads(long_replay_path.read_bytes()) | fields), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        open_replay(path)


def test_corrupt_file_raises_input_error_or_loads_unchanged(long_replay_path, tmp_path):
    rng = np.random.default_rng(0)
    original = long_replay_path.read_bytes()
    expected = open_replay(long_replay_path).replay
    path = tmp_path / "corrupt.replay"
    error_count = 0
    for trial in range(120):
        offset = rng.integers(400 if trial % 2 else len(original))  # half of the trials target the header
        should_truncate = trial % 5 == 0
        tail = b"" if should_truncate else rng.bytes(1) + original[offset + 1 :]
        path.write_bytes(original[:offset] + tail)
        try:
            assert open_replay(path).replay == expected
        except InputError:
            error_count += 1
    assert error_count > 100


def test_byte_order_mark_and_crlf_are_accepted(long_replay_path, tmp_path):
    path = tmp_path / "windows.replay"
    path.write_bytes(codecs.BOM_UTF8 + long_replay_path.read_bytes().replace(b"\n", b"\r\n"))
    assert open_replay(path).replay == open_replay(long_replay_path).replay


def test_seek_and_step_reach_same_state(long_replay_path):
    playback = open_replay(long_replay_path)
    playback.seek(2_900)
    for _ in range(200):
        playback.step()
    stepped_state = playback.game.states.tobytes()
    playback.seek(3_100)
    assert playback.game.states.tobytes() == stepped_state


def test_system_files_in_replay_directory_are_ignored(tmp_path):
    for name in ("._game.replay", ".DS_Store"):
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    with pytest.raises(InputError, match=r"no \.replay files"):
        replay_files([tmp_path])
    (tmp_path / "game.replay").touch()
    assert replay_files([tmp_path]) == [tmp_path / "game.replay"]
