"""Small inputs for tests of training, and a reader for the files of a run."""

import random

import numpy as np

from agents.engine.batch_runner import BatchRunner
from agents.engine.policy import build_network_policy, get_activation_rows
from agents.networks.network import Module, Network
from evolution.modular import Mutator, TrainSettings
from evolution.modular.genome import FIRST_HIDDEN_ID, sample_genome
from pacman_env.options import GameOptions
from tests.helpers.studies import read_rows

TINY_SETTINGS = {"population": 4, "games": 1, "seed": 3}
# Moves toward the nearest pill, and has zero weights from its other sensors.
PILL_SEEKER = Network(
    sensors=("bias", "pill_distance", "options", "threat_1_distance", "threat_1_incoming"),
    arbitration="preference",
    neurons=6,
    modules=[Module(5)],
    links=[(0, 5, 0.0), (1, 5, -20.0), (2, 5, 0.0), (3, 5, 0.0), (4, 5, 0.0)],
)


def make_genome_and_mutator(method, seed=0, **rates):
    settings = TrainSettings(method=method, **rates)
    rng = random.Random(seed)
    return sample_genome(settings, rng), Mutator(settings, rng, FIRST_HIDDEN_ID)


def sample_trajectory(network, seed, temperature=0.4, ghosts="legacy"):
    runner = BatchRunner(GameOptions(ghosts=ghosts))
    activation_rows = np.array(get_activation_rows(network))
    return runner.sample_trajectory(build_network_policy(network), activation_rows, temperature, seed)


def read_run_files(run_directory):
    """Return the content of each file by relative path, without the checkpoint and the log's timings."""
    paths = [path for path in run_directory.rglob("*.*") if path.name not in (".lock", "checkpoint.zip")]
    files = {path.relative_to(run_directory).as_posix(): path.read_bytes() for path in paths}
    files["log.csv"] = [
        {column: value for column, value in row.items() if "seconds" not in column}
        for row in read_rows(run_directory / "log.csv")
    ]
    return files
