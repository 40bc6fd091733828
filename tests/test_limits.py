"""Under a memory limit, a job of the documented maximum size runs, and a larger one is rejected."""

import msgspec
import pytest

from agents.networks.network import MAX_LINKS, MAX_NEURONS, load_network
from tests.helpers.commands import (
    LURING_NETWORK,
    SMALL_MAZE,
    posix_only,
    run_command,
    run_failing_command,
    run_python,
    write_sitecustomize,
)
from tests.helpers.files import write_files
from tests.helpers.mazes import draw_lattice

pytestmark = [pytest.mark.extra, posix_only]

LIMIT_MEMORY = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)"
ONE_PILL_MAZE = SMALL_MAZE.replace("o", "-").replace(".", "-").replace("-P-", ".P-")
TRAIN = "evolution.train --generations 1 --mazes one-pill.txt"
ILLUMINATE = "evolution.illuminate arm --evaluations 100000"
# A command template, the largest valid argument, and the next larger argument.
LIMITS = [
    ("agents.evaluate random --games {}", 2_000_000, 2_000_001),
    ("agents.evaluate {} --games 1", "largest.json", "too-large.json"),
    ("agents.evaluate example --games 1 --rules competition --mazes {}", "large.txt " * 16, "1 " * 17),
    ("agents.evaluate example --games 1 --mazes one-pill.txt --plan {}", 1_000_000, 1_000_001),
    (f"{TRAIN} --method 2M --games 1 --population {{}}", 10_000, 10_001),
    (f"{TRAIN} --method 2M --population 200 --games {{}}", 10_000, 10_001),
    (f"{TRAIN} --population 100 --games {{}}", 500, 501),
    (f"{ILLUMINATE} --archive grid --cells {{}}", 4_096, 4_097),
    (f"{ILLUMINATE} --archive cvt --cells {{}}", 200_000, 200_001),
    (f"{ILLUMINATE} --batch {{}}", 100_000, 100_001),
]


@pytest.fixture
def process_options(tmp_path):
    """The options of `run_python` for a process with 2 GB of memory, in a directory with the input files."""
    write_files(tmp_path, {"large.txt": draw_lattice(13, 5), "one-pill.txt": ONE_PILL_MAZE})
    network = load_network(LURING_NETWORK)
    for file_name, link_count in (("largest.json", MAX_LINKS), ("too-large.json", MAX_LINKS + 1)):
        links = (network.links * link_count)[:link_count]
        large_network = msgspec.structs.replace(network, neurons=MAX_NEURONS, links=links)
        write_files(tmp_path, {file_name: large_network.to_json()})
    return {"cwd": tmp_path, **write_sitecustomize(tmp_path, LIMIT_MEMORY)}


@pytest.mark.parametrize(("template", "maximum", "too_large"), LIMITS, ids=[template for template, _, _ in LIMITS])
def test_command_runs_at_limit_and_is_rejected_above_it(template, maximum, too_large, process_options):
    assert "memory" not in run_failing_command(*template.format(too_large).split(), **process_options)
    run_command(*template.format(maximum).split(), "--workers", 2, **process_options)


def test_vector_environment_runs_at_limit_and_is_rejected_above_it(process_options):
    template = "import gymnasium; gymnasium.make_vec('pacman_env:MsPacMan-Blended-v0', {}, threads=2).reset()"
    assert run_python("-c", template.format(100_000), **process_options).returncode == 0
    assert "InputError" in run_python("-c", template.format(100_001), **process_options).stderr


def test_out_of_memory_is_one_line_error(process_options):
    command = "evolution.illuminate sphere --genes 10000 --batch 100000"
    assert "out of memory" in run_failing_command(*command.split(), **process_options)
