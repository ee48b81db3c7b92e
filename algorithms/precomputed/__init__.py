"""Distances that the caller supplies: a matrix, dense or sparse, or a function."""
