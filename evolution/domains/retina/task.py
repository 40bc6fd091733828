"""The retina task of Clune, Mouret and Lipson (2013): the network's layout, the genome's layout and the patterns.

A genome is 106 link weights, with 0 for an absent link, followed by the 15 biases.
"""

import numpy as np

PIXEL_COUNT = 8
PATTERN_COUNT = 256

_LAYER_XS = (np.arange(PIXEL_COUNT) - 3.5, np.arange(PIXEL_COUNT) - 3.5, (-2, -1, 1, 2), (-1, 1), (0,))
NEURON_XS = np.concatenate(_LAYER_XS)
NEURON_LAYERS = np.repeat(np.arange(len(_LAYER_XS)), [len(xs) for xs in _LAYER_XS])
NEURON_COUNT = len(NEURON_XS)
LINK_LAYER_COUNT = len(_LAYER_XS) - 1  # the pairs of adjacent layers

# Every possible link, ordered by target.
LINK_TARGETS, LINK_SOURCES = map(np.array, np.nonzero(NEURON_LAYERS[:, None] == NEURON_LAYERS + 1))
LINK_COUNT = len(LINK_SOURCES)
LINK_COSTS = (NEURON_XS[LINK_TARGETS] - NEURON_XS[LINK_SOURCES]) ** 2 + 1  # the squared length
LINK_LAYER_STARTS = np.searchsorted(NEURON_LAYERS[LINK_SOURCES], np.arange(LINK_LAYER_COUNT + 1))
GENE_COUNT = LINK_COUNT + NEURON_COUNT - PIXEL_COUNT

# The 4-bit patterns that count as an object on each half of the retina.
_LEFT_OBJECTS = (1, 4, 5, 7, 11, 13, 14, 15)
_RIGHT_OBJECTS = (2, 7, 8, 10, 11, 13, 14, 15)
_PATTERNS = np.arange(PATTERN_COUNT)
INPUTS = np.where(_PATTERNS >> np.arange(PIXEL_COUNT)[:, None] & 1, 1, -1).astype(np.int8)  # by pixel and pattern
LABELS = np.isin(_PATTERNS % 16, _LEFT_OBJECTS) & np.isin(_PATTERNS // 16, _RIGHT_OBJECTS)
