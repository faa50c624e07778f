import os
from importlib import import_module

import pytest


@pytest.fixture(scope="session")
def sdk():
    """Ouster's own library. `make test` installs it without its dependencies."""
    if not os.environ.get("CI"):
        pytest.importorskip("ouster.sdk")
    for part in ("core", "osf", "pcap"):
        import_module(f"ouster.sdk.{part}")
    return import_module("ouster.sdk")
