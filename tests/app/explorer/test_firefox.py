"""One walk through the page in Firefox, which playwright cannot drive in an ordinary build."""

import re
import shutil
import subprocess

import httpx
import pytest

from tests.servers import eventually

_ENTER = "\ue007"
_OPTIONS = {"args": ["-headless", "--width=1440", "--height=900"]}


@pytest.fixture
def firefox(tmp_path):
    """A function that sends a WebDriver command to a new Firefox, and gives its value."""
    if not (shutil.which("geckodriver") and shutil.which("firefox")):
        pytest.skip("the Firefox test needs firefox and geckodriver on PATH")
    log = tmp_path / "geckodriver.log"
    with log.open("w") as output:
        command = [
            "geckodriver",
            "--port",
            "0",
            "--websocket-port",
            "0",
            "--profile-root",
            tmp_path,
        ]
        driver = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        address = eventually(lambda: re.search(r"Listening on (\S+)\n", log.read_text()))[1]
        with httpx.Client(base_url=f"http://{address}", timeout=90, trust_env=False) as client:

            def send(path, **body):
                answer = client.post(path, json=body)
                assert answer.is_success, answer.text
                return answer.json()["value"]

            wanted = {
                "alwaysMatch": {"moz:firefoxOptions": _OPTIONS, "timeouts": {"implicit": 30_000}}
            }
            session = f"/session/{send('/session', capabilities=wanted)['sessionId']}"
            try:
                yield lambda path, **body: send(session + path, **body)
            finally:
                client.delete(session)
    finally:
        driver.terminate()
        driver.wait()


def test_a_file_is_opened_tuned_and_written(firefox, server, only_its_own_graphs, tmp_path):
    def element(selector):
        [reference] = firefox("/element", using="css selector", value=selector).values()
        return f"/element/{reference}"

    def shows(selector, text):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        eventually(lambda: text in firefox("/execute/sync", script=script, args=[selector]))

    points = tmp_path / "points.csv"
    points.write_text("x\n" + "".join(f"{x}.5\n" for x in [0, 1, 2, 3, 50, 51, 52, 53]))
    firefox("/url", url=server.url)
    shows("#examples", "Two moons")
    firefox(f"{element('#file')}/value", text=str(points))
    shows("#preview-status", "8 nodes")
    firefox(f"{element('#preview-open .primary')}/click")
    shows("#summary", "2 clusters")
    firefox(f"{element('label:has([value=dbscan])')}/click")
    firefox(f"{element('#eps')}/value", text="100" + _ENTER)
    shows("#summary", "1 cluster")
    shows("#kDistance", "knee")
    firefox(f"{element('#write button')}/click")
    shows("#kept", "on 8 nodes")
    firefox(f"{element('#query')}/clear")
    firefox(f"{element('#query')}/value", text="RETURN 1234567890123456789 AS n")
    firefox(f"{element('#console .primary')}/click")
    shows("#query-rows", "1234567890123456789")
    assert element("#kDistance canvas") and element("#scatter-labels .badge")
