"""The initialization and mutation operators for the retina task (Clune, Mouret and Lipson 2013)."""

from evolution.domains.retina.task import GENE_COUNT, LINK_COUNT, LINK_LAYER_COUNT, LINK_LAYER_STARTS
from pacman_env.compiled.jit import inlined, kernel
from pacman_env.compiled.records import Array, Table
from pacman_env.compiled.rng import RngState, sample_integer, sample_uniform

WEIGHTS = (-2, -1, 1, 2)
MAX_BIAS = 2
MAX_INITIAL_LINKS = 120
MEAN_WEIGHT_MUTATIONS = 2  # per child
BIAS_MUTATION_PROBABILITY = 1 / 24  # per bias
LINK_MUTATION_PROBABILITY = 0.2  # of adding a link, and independently of removing one


@kernel
def randomize_genomes(genomes: Array, rng_states: Table[RngState]) -> None:
    """Add random links and biases to the zeroed `genomes` in place, drawing from `rng_states[0]`."""
    rng = rng_states[0]
    for genome in genomes:
        for _ in range(sample_integer(rng, MAX_INITIAL_LINKS + 1)):
            _add_link(genome, rng)
        for gene in range(LINK_COUNT, GENE_COUNT):
            genome[gene] = _sample_bias(rng)


@kernel
def mutate_genomes(genomes: Array, rng_states: Table[RngState]) -> None:
    """Mutate `genomes` in place, drawing from `rng_states[0]`. A mutated weight moves to a neighbor in `WEIGHTS`."""
    rng = rng_states[0]
    for genome in genomes:
        link_count = _count_links(genome, 0, LINK_COUNT, True)
        for link in range(LINK_COUNT):
            if genome[link] and sample_uniform(rng) * link_count < MEAN_WEIGHT_MUTATIONS:
                weight_index = genome[link] + (2 if genome[link] < 0 else 1)
                step = 2 * sample_integer(rng, 2) - 1
                genome[link] = WEIGHTS[min(max(weight_index + step, 0), len(WEIGHTS) - 1)]
        for gene in range(LINK_COUNT, GENE_COUNT):
            if sample_uniform(rng) < BIAS_MUTATION_PROBABILITY:
                genome[gene] = _sample_bias(rng)
        if sample_uniform(rng) < LINK_MUTATION_PROBABILITY:
            _add_link(genome, rng)
        if sample_uniform(rng) < LINK_MUTATION_PROBABILITY:
            _remove_link(genome, rng)


@inlined
def _sample_bias(rng: RngState) -> int:
    return sample_integer(rng, 2 * MAX_BIAS + 1) - MAX_BIAS


@inlined
def _add_link(genome: Array, rng: RngState) -> None:
    layer = sample_integer(rng, LINK_LAYER_COUNT)
    link = _sample_link(genome, LINK_LAYER_STARTS[layer], LINK_LAYER_STARTS[layer + 1], False, rng)
    if link >= 0:
        genome[link] = WEIGHTS[sample_integer(rng, len(WEIGHTS))]


@inlined
def _remove_link(genome: Array, rng: RngState) -> None:
    link = _sample_link(genome, 0, LINK_COUNT, True, rng)
    if link >= 0:
        genome[link] = 0


@inlined
def _count_links(genome: Array, start: int, end: int, is_present: bool) -> int:
    count = 0
    for link in range(start, end):
        count += (genome[link] != 0) == is_present
    return count


@inlined
def _sample_link(genome: Array, start: int, end: int, is_present: bool, rng: RngState) -> int:
    """Return a random link in [start, end) that is present or absent as `is_present` says, or -1 if there is none."""
    skip_count = sample_integer(rng, _count_links(genome, start, end, is_present))
    for link in range(start, end):
        skip_count -= (genome[link] != 0) == is_present
        if skip_count < 0:
            return link
    return -1
