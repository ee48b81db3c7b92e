"""Points under a metric: one tree, searched sixteen points at a time."""
