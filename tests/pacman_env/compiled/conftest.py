import pytest
from numba.core import config


@pytest.fixture
def cache_root(tmp_path):
    """An empty directory that is the kernel cache for the duration of the test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        config.reload_config()
        yield tmp_path
    config.reload_config()
