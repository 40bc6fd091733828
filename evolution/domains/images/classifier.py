"""A pretrained image classifier, run with torch and transformers."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from pacman_env.compiled.records import Array
from pacman_env.utils.errors import InputError, require_extra
from pacman_env.utils.threads import limit_threads

with require_extra():
    import torch
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

_DEFAULT_INPUT_SIZE = 224  # for an image processor that does not resize


class _SinglePrecision:
    """Disables TF32 in CUDA convolutions and matrix products. The last thread to exit restores the flags."""

    def __init__(self) -> None:
        backends: Any = torch.backends
        self._operators = (backends.cudnn.conv, backends.cuda.matmul)
        self._lock = threading.Lock()
        self._user_count = 0
        self._saved_precisions: list[str] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._saved_precisions = [operator.fp32_precision for operator in self._operators]
                for operator in self._operators:
                    operator.fp32_precision = "ieee"
            self._user_count += 1

    def __exit__(self, *_details: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                for operator, precision in zip(self._operators, self._saved_precisions, strict=True):
                    operator.fp32_precision = precision


_single_precision = _SinglePrecision()


class Classifier:
    """An image classification model that returns the same confidences as the transformers pipeline.

    Args:
        name: A Hugging Face model id, or a directory.

    Attributes:
        model: The torch module.
        device: "cuda" if it is available, or else "cpu".
        labels: The name of each class.
        input_size: The width of the model's input in pixels.

    Raises:
        InputError: If the model cannot be loaded, or is a regression model.
    """

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Only safetensors, because the other weight format is a pickle. CPUs are slow at half precision.
            model = transformers.AutoModelForImageClassification.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            self._processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"cannot load the classifier {name}: {str(error).strip().splitlines()[0]}") from None
        config = model.config
        if config.problem_type == "regression":
            raise InputError(f"the model {name} is a regression model, expected a classifier")
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model = model.eval().to(self.device, memory_format=torch.channels_last)
        self.labels = [config.id2label[index].split(",")[0] for index in range(config.num_labels)]
        blank_image = np.zeros((_DEFAULT_INPUT_SIZE, _DEFAULT_INPUT_SIZE, 3), np.uint8)
        self.input_size: int = self._preprocess([blank_image]).shape[-1]
        self._is_multi_label = config.problem_type == "multi_label_classification" or config.num_labels == 1

    def __call__(self, images: Sequence[Array]) -> Array:
        """Classify images.

        Args:
            images: RGB images of bytes, each of shape (height, width, 3).

        Returns:
            The confidences, of shape (len(images), len(labels)).
        """
        with torch.inference_mode(), limit_threads(), _single_precision:
            logits = self.model(pixel_values=self._preprocess(images)).logits
            confidences = logits.sigmoid() if self._is_multi_label else logits.softmax(dim=1)
            return np.asarray(confidences.cpu())

    def _preprocess(self, images: Sequence[Array]) -> Any:
        pixels = self._processor([Image.fromarray(image) for image in images], return_tensors="pt").pixel_values
        return pixels.to(self.device, torch.float32, memory_format=torch.channels_last)
