"""From a config and a snapshot to a space: which nodes, and how far apart."""
