"""Density clustering on arrays: arrays in, arrays out."""
