import pytest

from tests.browser import Explorer, chromium, missing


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
def explorer(page, server):
    return Explorer(page, server.url)
