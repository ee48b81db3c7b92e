import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from densigraph.app.procedures.reference import PAGE, page_text
from tests.servers import ROOT, environment


def test_the_reference_is_current():
    current = PAGE.read_text("utf-8") == page_text()
    assert current, (
        "docs/procedures.md is stale: run `python -m densigraph.app.procedures.reference`"
    )


def test_every_notice_is_documented():
    folders = ("app/procedures", "app/spaces")
    source = "".join(path.read_text("utf-8") for f in folders for path in (ROOT / f).glob("*.py"))
    section = (ROOT / "docs/clustering.md").read_text("utf-8").split("## Notices")[1]
    documented = re.findall(r"^\| `(\w+)`", section, re.MULTILINE)
    assert set(documented) == set(re.findall(r'code="(\w+)"', source))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_worked_examples_print_what_they_show(server, tmp_path):
    page = (ROOT / "docs/examples.md").read_text("utf-8")
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    script = "\nprintf '\\0'\n".join(command for command, _ in steps)
    script = script.replace("localhost:8000", server.url)
    script = script.replace("/tmp/densigraph-examples", str(tmp_path))
    env = environment() | {
        "no_proxy": "*",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    printed = subprocess.check_output(["bash", "-ec", script], env=env, cwd=ROOT, text=True)
    for name in ("fraud", "news"):
        server.api.delete(f"/v1/graphs/{name}")
    assert len(steps) == page.count("\n$ ") > 0
    for (command, shown), output in zip(steps, printed.split("\0"), strict=True):
        pattern = ".*".join(map(re.escape, (shown.strip() or "...").split("...")))
        assert re.fullmatch(pattern, output.strip(), re.DOTALL), (command, output)
