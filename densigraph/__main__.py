"""`python -m densigraph` is the `densigraph` command."""

from densigraph.app.cli import main

main()
