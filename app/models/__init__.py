"""Saved models: what a write keeps of a fit, and how later calls answer from it."""
