import os
import sys
from typing import NamedTuple

import pytest

from densigraph.app.cli import main
from tests.servers import environment


class Done(NamedTuple):
    refusal: str | int | None
    stdout: str
    stderr: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `densigraph` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["densigraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Done(stop.value.code, *capsys.readouterr())

    return call
