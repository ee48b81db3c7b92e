"""Kernels that every family of algorithms shares."""
