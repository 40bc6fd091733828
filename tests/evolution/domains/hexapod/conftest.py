import pytest


@pytest.fixture(scope="package")
def hexapod():
    """The domain. It needs MuJoCo, so the tests import it, and the modules that it uses, only when they run."""
    from evolution.domains.hexapod.domain import Hexapod

    return Hexapod()
