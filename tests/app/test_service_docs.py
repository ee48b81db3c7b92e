import json
import re
import shutil
import subprocess

import pytest

from densigraph.app.schema.settings import Settings
from tests.servers import ROOT, environment

API = (ROOT / "docs/api.md").read_text()
OPERATIONS = (ROOT / "docs/operations.md").read_text()


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `DENSIGRAPH_(\w+)`", OPERATIONS, re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields} | {"CACHE_DIR"}


def test_every_metric_is_documented(api):
    served = set(re.findall(r"^# TYPE (densigraph_\w+)", api.get("/metrics").text, re.MULTILINE))
    documented = set(re.findall(r"^\| `(densigraph_\w+)`", OPERATIONS, re.MULTILINE))
    assert documented == {name for name in served if not name.endswith("_created")}


def matches(shown, actual):
    """Whether JSON in which `...` stands for more keys, or for any value, describes `actual`."""
    if not isinstance(shown, dict):
        return shown in ("...", actual)
    keys = shown.keys() - {"..."}
    complete = keys <= actual.keys() if "..." in shown else keys == actual.keys()
    return complete and all(matches(shown[key], actual[key]) for key in keys)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_api_examples_print_what_they_show(server):
    sessions = "".join(re.findall(r"```console\n(.*?)```", API, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", sessions, re.MULTILINE)
    script = "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    script = script.replace("localhost:8000", server.url)
    env = environment() | {"no_proxy": "*"}
    ended = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, timeout=60)
    server.api.delete("/v1/graphs/shops")
    assert len(steps) > 10
    for (command, shown), printed in zip(steps, ended.stdout.split(b"\0")[:-1], strict=True):
        if shown.startswith("{"):
            shown = shown.replace(": ...", ': "..."').replace("...}", '"...": 0}')
            assert matches(json.loads(shown), json.loads(printed)), (command, printed)
        else:
            assert printed.decode() == shown, command
