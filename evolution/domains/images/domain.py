"""The Innovation Engine of Nguyen, Yosinski and Clune (2015): evolve an image for every class of a classifier."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from evolution.domains.common.cppn import CppnVariation, evaluate_cppn, make_coordinate_inputs
from evolution.modular.neat_genomes import NeatGenome
from evolution.qd.domain import Domain
from evolution.qd.guards import unchecked
from evolution.qd.settings import make_path_resolver
from evolution.runs.settings_files import SettingsRules
from pacman_env.compiled.jit import kernel
from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError

if TYPE_CHECKING:
    from evolution.domains.images.classifier import Classifier

_CPPN_INPUT_COUNT = 4
_CPPN_OUTPUT_COUNT = 3
_PIXEL_BATCH_SIZE = 65_536  # bounds the memory of the CPPN's activations at any image size
_GPU_CHUNK_SIZE = 50


@unchecked
class Images(Domain):
    """Images encoded by CPPNs. Each competes in the cell of every class of a pretrained classifier."""

    class Options(msgspec.Struct, forbid_unknown_fields=True):
        """The classifier, and the target class of the single-objective baseline."""

        model: Annotated[str, Meta(description="a Hugging Face model id or a directory")] = "microsoft/resnet-50"
        target: Annotated[
            str | None,
            Meta(description="the label or index of the class that --algorithm ea maximizes (default: any class)"),
        ] = None

    score_name = "confidence"
    parallel = "threads"
    chunk = 4
    packages = ("torch", "transformers")
    defaults = {
        "evaluations": 2_000,
        "archive": "every-cell",
        "batch": 100,
        "initial": 400,
        "neighbours": 8,
        "local_competition": False,
    }
    presets = {"paper": {"evaluations": 2_000_400, "batch": 400}}
    settings_rules = SettingsRules(resolve_path=make_path_resolver("model"))

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._variation = CppnVariation(_CPPN_INPUT_COUNT, _CPPN_OUTPUT_COUNT)
        self._target_index: int | None = None

    @cached_property
    def classifier(self) -> Classifier:
        """The model. It is loaded on first use, so that rendering an elite does not need it."""
        from evolution.domains.images.classifier import Classifier

        classifier = Classifier(self.options.model)
        if self.options.target is not None:
            self._target_index = _find_class_index(classifier.labels, self.options.target)
        if classifier.device != "cpu":
            self.chunk = _GPU_CHUNK_SIZE
        return classifier

    def cell_names(self) -> Sequence[str]:
        """Return the classifier's labels."""
        return self.classifier.labels

    def random(self, count: int, rng: np.random.Generator) -> list[NeatGenome]:
        """Sample `count` CPPNs without hidden nodes from `rng`."""
        return self._variation.sample(count, rng)

    def vary(self, parents: Any, rng: np.random.Generator) -> list[NeatGenome]:
        """Return a copy of each CPPN in `parents`, with mutations sampled from `rng`."""
        return self._variation.mutate(parents, rng)

    def evaluate(self, genomes: Array, seeds: Array) -> tuple[Array, Array]:
        """Render and classify each image.

        Args:
            genomes: The CPPNs.
            seeds: Unused, because inference is deterministic.

        Returns:
            Each image's confidence in the target class, or its highest confidence if there is no target; and its
            confidence in every class, of shape (batch_size, class_count).

        Raises:
            InputError: If the model cannot be loaded, or the option `target` does not match exactly one class.
        """
        images = [self.picture(genome, self.classifier.input_size) for genome in genomes]
        confidences = self.classifier(images)
        if self._target_index is None:
            return confidences.max(axis=1), confidences
        return confidences[:, self._target_index], confidences

    def picture(self, genome: NeatGenome, size: int) -> Array:
        """Render `genome` as an RGB image of shape (size, size, 3)."""
        inputs = _get_pixel_inputs(size)
        pixels = np.empty((size * size, 3), np.uint8)
        for start in range(0, size * size, _PIXEL_BATCH_SIZE):
            batch = slice(start, start + _PIXEL_BATCH_SIZE)
            _convert_to_rgb(evaluate_cppn(genome, inputs[:, batch], _CPPN_OUTPUT_COUNT), pixels[batch])
        return pixels.reshape(size, size, 3)


def _find_class_index(labels: Sequence[str], target: str) -> int:
    requested = target.strip().lower()
    indices = [index for index, label in enumerate(labels) if requested in (label.lower(), str(index))]
    if not indices:
        raise InputError(f"the target {target!r} matches no class; expected a label or an index below {len(labels)}")
    if len(indices) > 1:
        raise InputError(f"the target {target!r} matches {len(indices)} classes; use one of the indices {indices}")
    return indices[0]


@lru_cache(maxsize=2)
def _get_pixel_inputs(size: int) -> Array:
    return make_coordinate_inputs(size, 2)


@kernel
def _convert_to_rgb(outputs: Array, pixels: Array) -> None:
    """Write RGB bytes to `pixels`. The absolute values of the rows of `outputs` are hue, lightness and saturation."""
    for pixel in range(len(pixels)):
        hue = abs(outputs[0, pixel])
        lightness = abs(outputs[1, pixel])
        saturation = abs(outputs[2, pixel])
        half_chroma = saturation * min(lightness, 1 - lightness)
        for channel, phase in enumerate((0, 8, 4)):
            angle = phase + 12 * hue  # in twelfths of the color wheel
            angle -= 12 * (angle >= 12)
            ramp = max(-1, min(angle - 3, 9 - angle, 1))
            pixels[pixel, channel] = 255 * (lightness - half_chroma * ramp) + 0.5
