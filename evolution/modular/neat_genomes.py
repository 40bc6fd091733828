"""neat-python's genomes as plain data, because its own checkpoints are pickles.

neat-python is imported on first use, so that `--help` starts quickly.
"""

from pathlib import Path
from typing import Any

import msgspec


class NeatGenome(msgspec.Struct, array_like=True):
    """A `neat.DefaultGenome` whose nodes have bias 0, response 1 and the aggregation `sum`.

    Attributes:
        key: The genome's id.
        nodes: The key and the activation function's name of each hidden or output node.
        links: The source key, target key, innovation number, weight and enabled flag of each connection.
    """

    key: int
    nodes: list[tuple[int, str]]
    links: list[tuple[int, int, int, float, bool]]

    @classmethod
    def from_neat(cls, genome: Any) -> NeatGenome:
        """Convert `genome`, a `neat.DefaultGenome`."""
        return cls(
            genome.key,
            [(key, node.activation) for key, node in genome.nodes.items()],
            [(*key, link.innovation, link.weight, link.enabled) for key, link in genome.connections.items()],
        )

    def to_neat(self) -> Any:
        """Return a new `neat.DefaultGenome` with these genes."""
        import neat
        from neat.genes import DefaultConnectionGene, DefaultNodeGene

        genome = neat.DefaultGenome(self.key)
        for key, activation in self.nodes:
            node = DefaultNodeGene(key)
            node.bias = 0.0
            node.response = 1.0
            node.activation = activation
            node.aggregation = "sum"
            node.time_constant = 1.0
            genome.nodes[key] = node
        for source, target, innovation, weight, is_enabled in self.links:
            link = DefaultConnectionGene((source, target), innovation)
            link.weight = weight
            link.enabled = is_enabled
            genome.connections[source, target] = link
        return genome


def make_neat_config(inputs: int, outputs: int) -> Any:
    """Load neat.ini.

    Args:
        inputs: The number of input nodes, whose keys are -1, -2, ...
        outputs: The number of output nodes, whose keys are 0, 1, ...

    Returns:
        A `neat.Config`.
    """
    import neat

    config = neat.Config(
        neat.DefaultGenome,
        neat.DefaultReproduction,
        neat.DefaultSpeciesSet,
        neat.DefaultStagnation,
        str(Path(__file__).with_name("neat.ini")),
    )
    genome_config = config.genome_config
    genome_config.num_inputs = inputs
    genome_config.input_keys = [-index - 1 for index in range(inputs)]
    genome_config.num_outputs = outputs
    genome_config.output_keys = list(range(outputs))
    return config
