import gc

import pytest


@pytest.fixture(autouse=True)
def _thawed():
    """A node freezes the garbage collector's objects, which must not outlast its test."""
    yield
    gc.unfreeze()
