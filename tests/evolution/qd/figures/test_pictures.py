import numpy as np

from evolution.qd.figures import picture_of
from tests.helpers.qd import make_bowl


def test_float_picture_is_converted_to_bytes_and_resized():
    domain = make_bowl(picture=lambda self, genome, size: np.full((2, 2, 3), 0.2))
    assert np.array_equal(picture_of(domain, None, 5), np.full((5, 5, 3), 51))
