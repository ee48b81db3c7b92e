"""Durable property graphs on SQLite and Arrow."""
