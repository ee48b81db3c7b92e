"""Densigraph beside its peers: `python -m benchmarks`."""
