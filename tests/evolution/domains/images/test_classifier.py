from functools import partial

import numpy as np
import pytest
from PIL import Image

from evolution.domains.images import Images
from tests.helpers.cppns import SMALL_CLASSIFIER_INPUT_SIZE, make_mutated_cppns, save_small_classifier

pytestmark = pytest.mark.extra


@pytest.mark.parametrize("variant", ["microsoft/resnet-50", "mobilevit", "efficientnet", "half", "multi-label"])
def test_confidences_match_the_transformers_pipeline(variant, tmp_path):
    import torch
    from transformers import pipeline

    is_pretrained = "/" in variant
    model = variant if is_pretrained else save_small_classifier(variant, tmp_path)
    input_size = 224 if is_pretrained else SMALL_CLASSIFIER_INPUT_SIZE
    domain = Images(model=model)
    assert domain.classifier.input_size == input_size
    genomes = make_mutated_cppns(count=2, mutation_count=10)
    _, confidences = domain.evaluate(genomes, np.zeros(2))
    classify = pipeline("image-classification", model, dtype=torch.float32, device="cpu")
    for genome, actual in zip(genomes, confidences, strict=True):
        predictions = classify(Image.fromarray(domain.picture(genome, input_size)), top_k=5)
        expected = [prediction["score"] for prediction in predictions]
        assert np.sort(actual)[::-1][:5] == pytest.approx(expected, abs=1e-4)
    assert np.abs(confidences[0] - confidences[1]).max() > 0.005


def test_inference_neither_depends_on_nor_changes_the_torch_thread_count():
    import torch

    domain = Images()
    genomes = make_mutated_cppns(count=2, mutation_count=10)
    distinct_results = set()
    for thread_count in (2, 1, 3, torch.get_num_threads()):
        torch.set_num_threads(thread_count)
        _, confidences = domain.evaluate(genomes, np.zeros(2))
        distinct_results.add(confidences.tobytes())
        assert torch.get_num_threads() == thread_count
    assert len(distinct_results) == 1


def test_tf32_is_disabled_during_inference_and_then_restored(tmp_path, request):
    import torch

    operators = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    for operator in operators:
        request.addfinalizer(partial(setattr, operator, "fp32_precision", operator.fp32_precision))
        operator.fp32_precision = "tf32"

    def get_precisions():
        return [operator.fp32_precision for operator in operators]

    classifier = Images(model=save_small_classifier("multi-label", tmp_path)).classifier
    inference_precisions = []
    classifier.model.register_forward_hook(lambda *_: inference_precisions.extend(get_precisions()))
    classifier([np.zeros((64, 64, 3), np.uint8)])
    assert inference_precisions == ["ieee", "ieee"]
    assert get_precisions() == ["tf32", "tf32"]
