"""CPPNs with hidden nodes, and small image classifiers, for the domains that use them."""

import numpy as np

from evolution.domains.common.cppn import CppnVariation

SMALL_CLASSIFIER_INPUT_SIZE = 64


def make_mutated_cppns(count, mutation_count, input_count=4, output_count=3):
    """Return `count` CPPNs that were each mutated `mutation_count` times. The default sizes are those of `Images`."""
    variation = CppnVariation(input_count, output_count)
    rng = np.random.default_rng(0)
    genomes = variation.sample(count, rng)
    for _ in range(mutation_count):
        genomes = variation.mutate(genomes, rng)
    return genomes


def save_small_classifier(variant, directory):
    """Save a model with 5 classes. Its random weights are large enough that wrong pixels change the confidences."""
    import torch
    import transformers

    torch.manual_seed(0)
    config, processor = _make_config_and_processor(variant)
    model = transformers.AutoModelForImageClassification.from_config(config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # the next batch sets the running statistics
    model.train()
    model(torch.randn(8, 3, SMALL_CLASSIFIER_INPUT_SIZE, SMALL_CLASSIFIER_INPUT_SIZE))
    if variant == "half":
        model.half()
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    return str(directory)


def _make_config_and_processor(variant):
    import transformers

    shared = {"num_labels": 5, "initializer_range": 0.5, "image_size": SMALL_CLASSIFIER_INPUT_SIZE}
    size = {"height": SMALL_CLASSIFIER_INPUT_SIZE, "width": SMALL_CLASSIFIER_INPUT_SIZE}
    if variant == "mobilevit":  # BGR, a center crop, and no normalization
        config = transformers.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, **shared)
        return config, transformers.MobileViTImageProcessorPil(size={"shortest_edge": 72}, crop_size=size)
    if variant == "efficientnet":  # normalizes twice, and has a crop size that it does not use
        config = transformers.EfficientNetConfig(width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=128, **shared)
        return config, transformers.EfficientNetImageProcessorPil(size=size)
    problem_type = "multi_label_classification" if variant == "multi-label" else None
    layer_sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 12}
    config = transformers.ViTConfig(problem_type=problem_type, **layer_sizes, **shared)
    return config, transformers.ViTImageProcessorPil(size=size)
