import pytest

from tests.browser import Explorer, chromium, missing
from tests.servers import answered

CHAINS = [{"x": x, "y": y} for y in (0, 5) for x in range(3)] + [{"x": 10, "y": 10}]
XY = {"nodeProperty": ["x", "y"]}


@pytest.fixture(scope="module")
def browser():
    """For a module only: while playwright runs, no other event loop can in this thread."""
    if reason := missing():
        pytest.skip(reason)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A new tab. A script's error, or anything that the policy blocks, fails the test."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def explorer(page, server, only_its_own_graphs):
    return Explorer(page, server.url)


@pytest.fixture
def only_its_own_graphs(api):
    """The page stores graphs, which the shared server must not keep."""

    def names():
        return {graph["name"] for graph in answered(api.get("/v1/graphs"))["graphs"]}

    before = names()
    yield
    for name in names() - before:
        api.delete(f"/v1/graphs/{name}")


@pytest.fixture
def chains(api, graph, explorer):
    answered(
        api.post(
            f"{graph}/nodes",
            json=[{"_id": id} | at for id, at in zip("abcdefg", CHAINS, strict=True)],
        )
    )
    explorer.open(graph, algorithm="dbscan", distance=XY, parameters={"eps": 1.5, "minPts": 2})
    return graph
