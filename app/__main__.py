"""`python -m app` is the `densigraph` command."""

from app.cli import main

main()
