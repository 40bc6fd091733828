import os
import tempfile

import pytest

from pacman_env.utils.plugins import TRUST_VARIABLE, importing, loading, permissions


def pytest_configure(config):
    """Use temporary trust records from the start, because collecting tests can name code too."""
    trust_directory = tempfile.TemporaryDirectory()
    config.add_cleanup(trust_directory.cleanup)
    os.environ[TRUST_VARIABLE] = trust_directory.name


@pytest.fixture(autouse=True)
def reset_trust(tmp_path_factory, monkeypatch):
    """Start each test with no trusted code. The fixture's value is a function that resets the trust again."""

    def reset():
        monkeypatch.setenv(TRUST_VARIABLE, str(tmp_path_factory.mktemp("trusted")))
        monkeypatch.setattr(permissions, "named_files", {})
        monkeypatch.setattr(permissions, "trusted_names", set())
        monkeypatch.setattr(importing, "imported_files", set())
        monkeypatch.setattr(loading, "session_objects", {})
        monkeypatch.setattr(loading, "received_pickles", {})

    reset()
    return reset
