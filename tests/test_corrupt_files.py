"""Fuzz the readers: a corrupt file either loads or raises a one-line `InputError`.

Replays and maps are fuzzed in the tests of their packages.
"""

import json
import random
import re
import shutil
import zipfile

import numpy as np
import pytest

from agents.evaluation import evaluate
from agents.networks.network import load_network
from evolution.domains.sphere import Sphere
from evolution.modular.methods import TrainSettings
from evolution.modular.training import resolve_settings, train
from evolution.qd.formats import CHECKPOINT_FORMAT, CHECKPOINT_VERSION
from evolution.qd.run import CheckpointHeader, illuminate
from evolution.runs.checkpoint import read_bundle, write_bundle
from evolution.studies.grid import load_study, saved_study
from pacman_env.options import GameOptions
from pacman_env.utils.errors import InputError
from pacman_env.utils.settings import make_settings, read_toml
from tests.helpers.commands import DATA, LURING_NETWORK, SMALL_MAZE
from tests.helpers.studies import STUDY

STORED_DIRECTORY = DATA / "stored"
EDGE_VALUES = [b"-1", b"0", b"1", b"99999", b"1e999", b"nan", b"0.5", b'"x"', b"[]", b"{}", b"true", b"null", b"9" * 30]
MUTATIONS = ("replace value", "replace value", "truncate", "delete bytes", "copy byte", "randomize byte")


def corrupt_content(content, rng):
    """Return `content` with one random mutation."""
    index = rng.randrange(len(content))
    mutation = rng.choice(MUTATIONS)
    values = list(re.finditer(rb'-?\d[\d.]*|"[^"]*"', content))
    if mutation == "replace value" and values:
        start, end = rng.choice(values).span()
        return content[:start] + rng.choice(EDGE_VALUES) + content[end:]
    if mutation == "truncate":
        return content[:index]
    if mutation == "delete bytes":
        return content[:index] + content[index + rng.randint(1, 8) :]
    byte = rng.choice(content) if mutation == "copy byte" else rng.randrange(256)
    return content[:index] + bytes([byte]) + content[index + 1 :]


def assert_loads_or_rejects(load_corrupt_file, attempt_count):
    """Assert that every attempt loads or raises a one-line `InputError`, and that both outcomes occur."""
    rng = random.Random(0)
    messages = []
    for _ in range(attempt_count):
        try:
            load_corrupt_file(rng)
        except InputError as error:
            messages.append(str(error))
    assert 0 < len(messages) < attempt_count
    assert [message for message in messages if not message or "\n" in message] == []


# By file name: a function that returns valid content, and the function that reads the file.
READERS = {
    "maze.txt": (
        SMALL_MAZE.encode,
        lambda path: evaluate("starter", GameOptions(mazes=(str(path),)), games=1, workers=1),
    ),
    "agent.json": (LURING_NETWORK.read_bytes, lambda path: evaluate(load_network(path), games=1, workers=1)),
    "settings.toml": (
        (STORED_DIRECTORY / "training-v1/settings.toml").read_bytes,
        lambda path: resolve_settings(make_settings(TrainSettings, read_toml(path))),
    ),
    "study.toml": (STUDY.encode, load_study),
    "study.json": ((STORED_DIRECTORY / "study-v1/study.json").read_bytes, lambda path: saved_study(path.parent)),
}


@pytest.mark.parametrize("file_name", READERS)
def test_corrupt_text_file_loads_or_is_rejected(file_name, tmp_path):
    get_content, read_file = READERS[file_name]
    path = tmp_path / file_name

    def load_corrupt_file(rng):
        path.write_bytes(corrupt_content(get_content(), rng))
        read_file(path)

    assert_loads_or_rejects(load_corrupt_file, 300)


@pytest.mark.parametrize(
    "method", ["MMD", *(pytest.param(method, marks=pytest.mark.slow) for method in ("neat", "islands", "splits"))]
)
def test_corrupt_training_checkpoint_resumes_or_is_rejected(method, tmp_path, monkeypatch):
    monkeypatch.setattr("evolution.modular.training.HELD_OUT_GAME_COUNT", 1)
    settings = {"population": 4, "games": 1, "method": method, "sensors": ["bias", "pill_distance", "options"]}
    train(TrainSettings(generations=1, **settings), tmp_path, workers=1)
    checkpoint_path = tmp_path / "checkpoint.zip"
    with zipfile.ZipFile(checkpoint_path) as checkpoint:
        header = json.loads(checkpoint.read("header.json"))
    fields = {name: json.dumps(value).encode() for name, value in header.items()}

    def load_corrupt_file(rng):
        corrupt_name = rng.choice(["method", "method", "front", "log"])
        corrupt_fields = fields | {corrupt_name: corrupt_content(fields[corrupt_name], rng)}
        members = [b'"%s":%s' % (name.encode(), content) for name, content in corrupt_fields.items()]
        with zipfile.ZipFile(checkpoint_path, "w") as checkpoint:
            checkpoint.writestr("header.json", b"{%s}" % b",".join(members))
        train(TrainSettings(generations=rng.choice([1, 2]), **settings), tmp_path, workers=1, resume=True)

    assert_loads_or_rejects(load_corrupt_file, 100)


@pytest.mark.parametrize("settings", [{"emitter": "cma-mae", "instances": 2}, {"algorithm": "novelty"}])
def test_checkpoint_array_of_wrong_shape_or_dtype_is_rejected(settings, tmp_path):
    illuminate(Sphere(genes=4), tmp_path, evaluations=100, batch=10, **settings)
    checkpoint_path = tmp_path / "checkpoint.zip"
    header, arrays = read_bundle(checkpoint_path, CheckpointHeader, CHECKPOINT_FORMAT, CHECKPOINT_VERSION)

    def resume_with(replaced_arrays):
        write_bundle(checkpoint_path, header, arrays | replaced_arrays)
        illuminate(Sphere(genes=4), tmp_path, resume=True, evaluations=200, batch=10, **settings)
        return (tmp_path / "map.zip").read_bytes()

    expected_map = resume_with({})
    for name, array in arrays.items():
        invalid_arrays = [array[..., 1:], np.append(array, 0), array.astype(str)]
        if name == "archive/cells":  # a grid recomputes its cells from the features, and ignores the stored ones
            assert resume_with({name: invalid_arrays.pop(0)}) == expected_map
            assert resume_with({name: invalid_arrays.pop(0)}) == expected_map
        for invalid_array in invalid_arrays:
            if array.size == 0 and invalid_array.shape == array.shape:
                continue
            with pytest.raises(InputError, match="does not fit"):
                resume_with({name: invalid_array})


def test_resume_is_rejected_if_genome_length_has_changed(tmp_path):
    class LongerSphere(Sphere):
        def __init__(self, **options):
            super().__init__(**options)
            self.start = None

        def random(self, count, rng):
            return rng.random((count, 6))

    run_directory = shutil.copytree(STORED_DIRECTORY / "illumination-v1", tmp_path / "run")
    with pytest.raises(InputError, match="does not fit"):
        illuminate(LongerSphere(genes=4), run_directory, name="sphere", resume=True, evaluations=40, batch=10)
