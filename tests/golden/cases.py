"""The seeded runs that the golden tests pin, and the summaries that they compare. Only documented names are used."""

import runpy
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np

from evolution.domains import find_domain
from evolution.modular import TrainSettings, train
from evolution.qd import illuminate

# Games in this maze are short, which makes the 1,000 evaluation games at the end of training cheap.
SMALL_MAZE = str(Path(__file__).with_name("small-maze.txt"))

# Structural mutations are frequent, so that a few generations use each operator.
MM_NEAT = {"population": 6, "games": 2, "generations": 4, "neuron_chance": 0.5, "link_chance": 0.8}
MODULE_MUTATION = MM_NEAT | {"module_chance": 0.6}
EVOLUTION_STRATEGY = {"population": 4, "generations": 2}
# With few sensors and the shortest rounds, the first module split is decided within these generations.
SPLITS = {
    "method": "splits",
    "population": 8,
    "generations": 6,
    "heat_generations": 1,
    "sensors": ["bias", "pill_distance", "power_pill_distance", "ghost_1_distance", "any_edible", "options"],
}
TRAINING_CASES = {
    "1M": MM_NEAT | {"method": "1M"},
    "2M": MM_NEAT | {"method": "2M"},
    "3M": MM_NEAT | {"method": "3M"},
    "MMD": MODULE_MUTATION | {"method": "MMD"},
    "MMP": MODULE_MUTATION | {"method": "MMP"},
    "MMR": MODULE_MUTATION | {"method": "MMR"},
    "MMDPR": MODULE_MUTATION | {"method": "MMDPR"},
    "MT2": MM_NEAT | {"method": "MT2", "mode": "interleaved"},
    "MT3": MM_NEAT | {"method": "MT3"},
    "MT": MM_NEAT | {"method": "MT", "module_rules": ["power_pill_distance <= 10"]},
    "random-selection": MM_NEAT | {"method": "2M", "selection": "random"},
    "best-selection": MM_NEAT | {"method": "2M", "selection": "best"},
    "several-teams": MM_NEAT | {"method": "1M", "ghosts": ["legacy", "starter"]},
    "neat": {"method": "neat", "population": 8, "games": 2, "generations": 4},
    "splits": SPLITS,
    "splits-random-selection": SPLITS | {"selection": "random"},
    "islands": EVOLUTION_STRATEGY | {"method": "islands"},
    # Half of the islands are eliminated after generation 25.
    "islands-elimination": {"method": "islands", "population": 2, "generations": 26},
    "credit": {
        "method": "credit",
        "start_from": "example",
        "games": 2,
        "generations": 2,
        "parameters": {"steps": 2, "warm_up": 1, "new_neurons": 2},
    },
    "ghosts-2M": MM_NEAT | {"method": "2M", "side": "ghosts", "against": ["starter"]},
    "ghosts-islands": EVOLUTION_STRATEGY | {"method": "islands", "side": "ghosts", "against": ["starter"]},
    "coevolution": MM_NEAT | {"method": "1M", "side": "both", "hall_size": 2, "hall_opponents": 1},
}

SPHERE = {"evaluations": 120, "batch": 20, "cells": (8, 8)}
PACMAN = {"evaluations": 72, "batch": 12, "repeats": 1, "cells": (4, 4)}
# Each case is the domain's name, the domain's options and the search settings.
ILLUMINATION_CASES = {
    "gaussian": ("sphere", {"genes": 4}, SPHERE | {"emitter": "gaussian"}),
    "iso-line": ("sphere", {"genes": 4}, SPHERE | {"emitter": "iso-line"}),
    "cma-mae": ("sphere", {"genes": 4}, SPHERE | {"emitter": "cma-mae", "instances": 2}),
    "es": ("sphere", {"genes": 4}, SPHERE | {"emitter": "es", "instances": 2}),
    "mixed-emitters": ("sphere", {"genes": 4}, SPHERE | {"emitter": ["gaussian", "iso-line"]}),
    "cvt": ("sphere", {"genes": 4}, SPHERE | {"archive": "cvt", "cells": (16,)}),
    "subdivided-grid": ("sphere", {"genes": 4}, SPHERE | {"subdivide_at": (80,)}),
    "random": ("sphere", {"genes": 4}, SPHERE | {"algorithm": "random"}),
    "ea": ("sphere", {"genes": 4}, SPHERE | {"algorithm": "ea"}),
    "ea-diversity": ("sphere", {"genes": 4}, SPHERE | {"algorithm": "ea-diversity"}),
    "novelty": ("sphere", {"genes": 4}, SPHERE | {"algorithm": "novelty", "neighbours": 5}),
    "arm": ("arm", {"joints": 4}, {"evaluations": 60, "batch": 20, "cells": (64,), "sigma": 0.5}),
    "reaching-arm": ("reaching-arm", {}, {"evaluations": 60, "batch": 20, "initial": 20}),
    "retina": ("retina", {}, {"evaluations": 30, "batch": 10, "initial": 10}),
    "gym": ("gym", {"hidden": 2, "max_steps": 40}, {"evaluations": 24, "batch": 6, "initial": 6, "repeats": 1}),
    "soft-robot": ("soft-robot", {"side": 2}, {"evaluations": 8, "batch": 4, "initial": 4}),
    "pacman-es": ("pacman", {"games": 1, "mazes": [SMALL_MAZE]}, PACMAN | {"instances": 2}),
    "pacman-2M": ("pacman", {"games": 1, "mazes": [SMALL_MAZE], "method": "2M"}, PACMAN | {"initial": 12}),
}

TRAINING_LOG_COLUMNS = ("best_score", "mean_score", "modules", "neurons", "links", "games", "ticks")
GAME_COLUMNS = ("score", "ticks")
ELITE_LIMIT = 12
DEFAULT_TOLERANCE = 1e-6
# These cases accumulate sums in single precision, whose rounding depends on the processor and the BLAS build.
SINGLE_PRECISION_CASES = ("credit", "gym", "soft-robot")


def get_tolerance(case_name):
    return 1e-3 if case_name in SINGLE_PRECISION_CASES else DEFAULT_TOLERANCE


def run_training(case_name, output_directory=None, *, resume=False, **overrides):
    """Train with the settings of a case in `TRAINING_CASES`, and return the `TrainResult`."""
    settings = TrainSettings(**{"seed": 1, "mazes": [SMALL_MAZE]} | TRAINING_CASES[case_name] | overrides)
    return train(settings, output_directory, workers=1, resume=resume)


def run_illumination(case_name, output_directory=None, *, resume=False, **overrides):
    """Search with the settings of a case in `ILLUMINATION_CASES`, and return the `Illumination`."""
    domain_name, options, settings = ILLUMINATION_CASES[case_name]
    _, domain_class = find_domain(domain_name)
    settings = {"seed": 1} | settings | overrides
    return illuminate(domain_class(**options), output_directory, name=domain_name, workers=1, resume=resume, **settings)


def run_command(module_name, *arguments):
    """Run `python -m module_name arguments` in this process, and assert that its exit status is 0."""
    with patch.object(sys, "argv", [module_name, *map(str, arguments)]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*found in sys.modules", RuntimeWarning)
        try:
            runpy.run_module(module_name, run_name="__main__")
        except SystemExit as error:
            assert not error.code


def summarize_network(network):
    weights = np.array([link[2] for link in network.links])
    return {
        "module_count": len(network.modules),
        "link_count": len(weights),
        "weight_sum": weights.sum(),
        "weight_norm": np.linalg.norm(weights),
    }


def summarize_games(report):
    return {column: report.per_game[column] for column in GAME_COLUMNS}


def summarize_training(result):
    summary = {column: [row[column] for row in result.log] for column in TRAINING_LOG_COLUMNS}
    summary["champion"] = summarize_network(result.champion)
    summary["front_size"] = len(result.front)
    # A prefix pins the seed stream. Of all 1,000 games, one might depend on the last bit of a weight.
    summary["first_test_games"] = {column: values[:5] for column, values in summarize_games(result.fresh).items()}
    if result.ghosts:
        summary["ghost_champion"] = summarize_network(result.ghosts)
    return summary


def summarize_map(elite_map):
    table = elite_map.table()
    return {
        "elite_count": len(table["cell"]),
        "score_sum": table["score"].sum(),
        "feature_sums": elite_map.elites.features.sum(axis=0),
        "first_elites": {column: table[column][:ELITE_LIMIT] for column in ("cell", "born_at", "samples", "score")},
    }


def summarize_illumination(result):
    summary = {column: [row[column] for row in result.log] for column in ("evaluations", "elites", "qd_score")}
    return summary | {"map": summarize_map(result.map)}
