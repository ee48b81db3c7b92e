import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import run

LOCKED = [Requirement(line) for line in run.LOCK.read_text().splitlines() if line[0] != "#"]


def declared(folder):
    project = tomllib.loads((run.ROOT / folder / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    return [Requirement(text) for group in groups for text in group]


def test_the_lock_holds_names_and_exact_versions_alone():
    for pin in LOCKED:
        assert [part.operator for part in pin.specifier] == ["=="], pin


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
def test_the_lock_covers_every_requirement(python):
    environment = {"python_version": python, "python_full_version": f"{python}.0"}

    def applying(requirements):
        return [r for r in requirements if not r.marker or r.marker.evaluate(environment)]

    versions = {pin.name: next(iter(pin.specifier)).version for pin in applying(LOCKED)}
    for wanted in applying(declared(".") + declared("client")):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted}: run `python3 run.py lock`"


@pytest.fixture
def installs(monkeypatch, tmp_path):
    """What pip is asked to install into a pretended venv."""
    asked = []
    monkeypatch.setattr(run, "INSTALLED", tmp_path / "installed.txt")
    monkeypatch.setattr(run, "LOCK", tmp_path / "constraints.txt")
    monkeypatch.setattr(run, "PYTHON", tmp_path / "python")
    monkeypatch.setattr(run, "create_venv", run.PYTHON.touch)
    monkeypatch.setattr(run, "call", lambda *pip: asked.append(pip[pip.index("--editable") + 1]))
    run.LOCK.touch()
    return asked


def test_it_installs_only_when_something_has_changed(installs):
    for extras in [(), (), ("test",), (), ("lint",), ("test",)]:
        run.install(*extras)
    assert installs == [".", ".[test]", ".[lint,test]"]
    run.LOCK.write_text("numpy==3")
    run.install()
    assert installs[3:] == [".[lint,test]"]


def test_a_python_that_cannot_install_is_told_what_it_lacks(monkeypatch, tmp_path):
    monkeypatch.setattr(run, "PYTHON", tmp_path / "python")
    monkeypatch.setattr(run, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r"apt install python3\.\d+-venv"):
        run.create_venv()
