import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from densigraph.algorithms.workers import Workers

pytest_plugins = ["tests.servers"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=[1, 2], ids=["1-thread", "2-threads"])
def workers(request):
    with ThreadPoolExecutor(request.param) as pool:
        yield Workers(pool, request.param)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the project."""
    folder = os.environ.get("DENSIGRAPH_TEST_DATA")
    if not folder:
        pytest.skip("DENSIGRAPH_TEST_DATA does not name the folder of public data sets")
    return Path(folder)
