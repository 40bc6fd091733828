"""Decode a CPPN to a body of voxels, indexed by x, y and z, with z pointing up."""

from enum import IntEnum

import numpy as np
from scipy import ndimage

from evolution.domains.common.cppn import evaluate_cppn, make_coordinate_inputs
from evolution.modular.neat_genomes import NeatGenome
from pacman_env.compiled.records import Array

CPPN_INPUT_COUNT = 5
CPPN_OUTPUT_COUNT = 5
_DISTANCE_INPUT = 3  # the distance from the center, after x, y and z


class Material(IntEnum):
    """The material of a voxel."""

    EMPTY = 0
    BONE = 1
    TISSUE = 2
    MUSCLE = 3
    COUNTER_MUSCLE = 4  # contracts while MUSCLE expands


def decode_body(genome: NeatGenome, side: int) -> Array:
    """Query a CPPN at each voxel, as in Cheney et al. (2013).

    Args:
        genome: The CPPN. A positive first output fills the voxel, and the largest other output selects its material.
        side: The number of voxels along each axis.

    Returns:
        The `Material` of each voxel, of shape (side, side, side). Only the connected component that is nearest to the
        center remains.
    """
    inputs = make_coordinate_inputs(side, 3)
    presence, *material_outputs = evaluate_cppn(genome, inputs, CPPN_OUTPUT_COUNT)
    materials = 1 + np.argmax(material_outputs, axis=0)
    body = np.where(presence > 0, materials, Material.EMPTY).reshape(side, side, side)
    component_labels, component_count = ndimage.label(body)
    if component_count > 1:
        center_distances = np.where(body.ravel() > 0, inputs[_DISTANCE_INPUT], np.inf)
        central_label = component_labels.flat[center_distances.argmin()]
        body[component_labels != central_label] = Material.EMPTY
    return body.astype(np.uint8)
