"""Choosing parameters, and judging and using a clustering."""
