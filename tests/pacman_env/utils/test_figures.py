"""The file formats of saved figures."""

import pytest

from pacman_env.utils.figures import make_figure, save_figure


@pytest.mark.parametrize(("suffix", "signature"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_figure_is_saved_reproducibly_in_format_of_suffix(suffix, signature, tmp_path):
    paths = [tmp_path / f"first.{suffix}", tmp_path / f"second.{suffix}"]
    for path in paths:
        figure, _ = make_figure(1, 1)
        save_figure(figure, path)
    assert paths[0].read_bytes().startswith(signature)
    assert paths[0].read_bytes() == paths[1].read_bytes()
