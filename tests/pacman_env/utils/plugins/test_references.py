"""The syntax of references."""

from pacman_env.utils.plugins import strip_reference_directories


def test_references_to_moved_code_compare_equal():
    references = ["plugin:f", "/a/plugin.py:f", r"C:\b\plugin.py:f", "other:f"]
    assert strip_reference_directories(references) == ["plugin:f", "plugin:f", "plugin:f", "other:f"]
