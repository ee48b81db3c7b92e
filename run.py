"""Run Densigraph from a checkout. Each command first installs what it needs into .venv.

usage: python3 run.py COMMAND [ARGUMENTS]

  serve      start the service, with the example graph
  test       run the tests; arguments go to pytest
  lint       check style, types, imports and the Dockerfile
  benchmark  run the benchmarks
  quality    score the clusters of `auto` against other tools
  install    install extras of pyproject.toml, such as `install browser`
  lock       bring constraints.txt up to date with pyproject.toml; `--upgrade` takes new releases

Any other command, such as `cluster` or `shell`, goes to `densigraph`.
"""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
PYTHON = BIN / "python"
PIP = (PYTHON, "-m", "pip", "--disable-pip-version-check", "--quiet")
LOCK = ROOT / "constraints.txt"
INSTALLED = VENV / "installed.txt"
"""A digest of the requirements, then the extras that have been installed under them."""


def call(*command):
    """Run a command in the checkout. Its failure is ours."""
    status = subprocess.run(command, cwd=ROOT).returncode
    if status:
        sys.exit(status)


def become(*command):
    """Hand this process over, so that signals and the exit status are the command's own."""
    os.execv(command[0], command)


def create_venv():
    """Make .venv, with pip. One that works keeps its packages."""
    if PYTHON.exists() and (BIN / "pip").exists():
        return
    ensurepip = find_spec("ensurepip") is not None  # Debian and Ubuntu ship it apart
    if not ensurepip and not find_spec("pip"):
        package = "python{}.{}-venv".format(*sys.version_info)
        sys.exit(f"This Python has neither ensurepip nor pip. Run: sudo apt install {package}")
    venv.create(VENV, clear=not PYTHON.exists(), symlinks=True, with_pip=ensurepip)
    if not ensurepip:
        call(sys.executable, "-m", "pip", "--python", PYTHON, "install", "--quiet", "pip")


def install(*extras):
    """Install Densigraph, editable, with these extras at their locked versions, if not yet done."""
    requirements = LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(requirements + bytes(ROOT)).hexdigest()
    installed = INSTALLED.read_text().split() if INSTALLED.exists() and PYTHON.exists() else []
    if installed[:1] == [digest] and set(extras) <= set(installed):
        return
    print("Installing into .venv, this once. It takes a minute or so.", file=sys.stderr)
    create_venv()
    extras = sorted({*extras, *installed[1:]})
    project = f".[{','.join(extras)}]" if extras else "."
    call(*PIP, "install", "--constraint", LOCK, "--editable", project, "--editable", "client")
    INSTALLED.write_text(" ".join([digest, *extras]))


def densigraph(*arguments):
    install()
    become(BIN / "densigraph", *arguments)


def serve(*arguments):
    densigraph("serve", "--example", *arguments)


def test(*arguments):
    install("test")
    os.chdir(ROOT)
    in_parallel = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")
    become(PYTHON, "-m", "pytest", *(arguments or in_parallel))


def lint():
    install("lint")
    call(BIN / "ruff", "check")
    call(BIN / "ruff", "format", "--check")
    call(BIN / "hadolint", "docker/Dockerfile")
    call(BIN / "lint-imports")
    call(BIN / "mypy")


def benchmark(*arguments):
    install("benchmark", "test")  # its servers are started as the tests start theirs
    become(PYTHON, "-m", "benchmarks", *arguments)


def quality(*arguments):
    install("benchmark", "test")
    become(PYTHON, "-m", "benchmarks.quality", *arguments)


def lock(*arguments):
    """One resolution for every extra, platform and Python. Versions that still fit stay."""
    create_venv()
    call(*PIP, "install", "uv")
    everything = ("pyproject.toml", "--all-extras", "--universal", "--python-version=3.11")
    bare = ("--no-annotate", "--custom-compile-command=python3 run.py lock", "--quiet")
    call(BIN / "uv", "pip", "compile", *everything, *bare, "--output-file", LOCK, *arguments)


def main(command="--help", *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Densigraph needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    commands = {f.__name__: f for f in (serve, test, lint, benchmark, quality, install, lock)}
    if command in ("-h", "--help"):
        print(__doc__)
    elif command in commands:
        commands[command](*arguments)
    else:
        densigraph(command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
