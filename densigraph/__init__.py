"""Exact, fast density clustering."""
