"""Graphs under shortest-path distance, with no all-pairs distances."""
