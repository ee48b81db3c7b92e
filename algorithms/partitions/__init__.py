"""Exact DBSCAN on more points than memory holds: pieces of a table, and partitions of space."""
